"""Finds a source that stops sending, or a routine that stops running.

Silence is measured by the source's watermark, which stands still while the broker cannot be reached.
"""
