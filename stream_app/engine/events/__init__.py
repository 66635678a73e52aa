"""The events that wait to be mined: their buffer, the merging of repeats, limits and the taxonomy."""
