"""What both trackers measure in a window round an object."""
