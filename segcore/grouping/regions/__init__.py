"""Merging and linking supervoxels into regions."""
