"""Motion between frames, and how far it can be trusted."""
