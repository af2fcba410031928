"""The release number, which results and steps record."""

__version__ = "2.0.0"
