"""A run as short steps over stored files."""
