"""What `pfse learn` makes of a history of events, before anything goes to the service."""

from stream_app.learning.study import SeenChain, Study

__all__ = ["SeenChain", "Study"]
