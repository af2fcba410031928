"""The second paper: motion, intensity and layer fields."""
