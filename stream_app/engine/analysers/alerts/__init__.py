"""Decides what a person should be told about one source.

The `detectors/` look at its windows and report findings. `incidents.py` follows each finding from its first
alert to its last. Start at `analyser.py`, which calls both.
"""
