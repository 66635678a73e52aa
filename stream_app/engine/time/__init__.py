"""When a window may be mined: the progress of event time, and timers in arrival time."""
