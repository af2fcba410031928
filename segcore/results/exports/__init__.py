"""Files derived from a result: rendered video, mattes, label maps, vectors and tracks."""
