"""Reading video as a player shows it, finding its shots, and writing video."""
