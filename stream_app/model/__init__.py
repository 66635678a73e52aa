"""What the stages hand to each other: batches of events in, typed records out. No logic of any stage."""
