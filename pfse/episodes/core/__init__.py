"""What every kernel works with: the events by position, the ends of episodes, memory and counted work."""
