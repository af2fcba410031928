"""The part of a frame that a click adds to a mask, or removes from it."""
