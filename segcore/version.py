"""The release number, which results and checkpoints record."""

__version__ = "1.0.0"
