"""The pfse service and its command line. `Pipeline` runs the same engine inside your own program.

It is loaded on first use, so that the commands that do not need it start quickly.
"""

from typing import TYPE_CHECKING

from stream_app.errors import BadInput

if TYPE_CHECKING:
    from stream_app.pipeline import Pipeline

__all__ = ["BadInput", "Pipeline"]


def __getattr__(name: str) -> object:
    if name == "Pipeline":
        from stream_app.pipeline import Pipeline

        return Pipeline
    raise AttributeError(f"module 'stream_app' has no attribute {name!r}")
