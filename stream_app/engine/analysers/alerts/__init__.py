"""Decides which of a source's chains a person should see. `analyser.py` is the place to start."""
