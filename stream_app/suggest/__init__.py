"""Proposes settings for a feed from a file of its events: first how to read it, then how fast it moves."""
