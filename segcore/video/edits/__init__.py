"""The workings of the shot finder."""
