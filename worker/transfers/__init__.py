"""Reaching places that a caller names: the address guard, sources and destinations."""
