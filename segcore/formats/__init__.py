"""What a result stores, and how it is read."""
