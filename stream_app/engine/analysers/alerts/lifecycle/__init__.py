"""Incidents, from firing to resolving, and their records."""
