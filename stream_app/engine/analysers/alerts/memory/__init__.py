"""What a source has done before: its recent events, the history of its links, and its routines."""
