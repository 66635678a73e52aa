"""Tells the fleet stage about a source. `analyser.py` says when, and `sightings.py` picks the pairs."""
