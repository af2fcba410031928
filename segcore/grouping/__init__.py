"""Grouping supervoxels into regions or motion layers."""
