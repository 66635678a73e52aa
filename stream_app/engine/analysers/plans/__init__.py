"""Patterns and rules in the plans of a source. See analyser.py."""
