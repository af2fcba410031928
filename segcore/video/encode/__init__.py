"""The workings of the writer."""
