"""The records and their state machine, written once above the two store interfaces."""
