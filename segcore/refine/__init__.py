"""Smoothing labels over time, and bringing their edges to full size."""
