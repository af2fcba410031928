"""Measures of a segmentation, against ground truth and against its own video."""
