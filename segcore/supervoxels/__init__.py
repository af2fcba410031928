"""Supervoxels by motion diffusion of label priors (Wang and Collomosse)."""
