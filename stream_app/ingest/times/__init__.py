"""Times as people and programs write them, to nanoseconds since the epoch."""
