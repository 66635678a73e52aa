"""Files and payloads to columns of events."""
