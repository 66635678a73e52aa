"""Whole files of events."""

from stream_app.ingest.files.loading import Loaded, join_files, read_events

__all__ = ["Loaded", "join_files", "read_events"]
