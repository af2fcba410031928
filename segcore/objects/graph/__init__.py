"""The tracker that needs no model: it weighs colour, motion, supervoxels and regions."""
