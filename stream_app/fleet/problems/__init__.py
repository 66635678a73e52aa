"""A problem and its sources, the index of all that are remembered, and what is published about one."""
