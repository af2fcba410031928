"""The looks in which a result can be drawn."""
