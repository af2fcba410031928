"""Jobs: their records, stores and execution."""
