"""The workings of the reader."""
