"""Timelines, windows, episodes, incidents and their records. No I/O, no wall clock, no asyncio."""
