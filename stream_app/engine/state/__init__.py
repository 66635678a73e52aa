"""The state of an engine as records of a compacted topic, and the format of those records."""
