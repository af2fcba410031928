"""Named objects: their prompts, trackers and mattes."""
