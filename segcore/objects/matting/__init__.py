"""Soft edges: real alpha from a hard mask, steady over time, and colours without the backdrop."""
