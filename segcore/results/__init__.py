"""A finished segmentation: its files, its manifest, and everything derived from them."""
