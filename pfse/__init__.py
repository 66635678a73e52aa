"""Probabilistic frequent serial episodes: arrays in, results out.

`mine` is loaded on first use, so that importing the package does not load Numba.
"""

from typing import TYPE_CHECKING

from pfse.episodes.query import Query
from pfse.episodes.results import Found, IncompleteSearchWarning, Result
from pfse.events import Events

if TYPE_CHECKING:
    from pfse.episodes.mining import mine

__all__ = ["Events", "Found", "IncompleteSearchWarning", "Query", "Result", "mine"]


def __getattr__(name: str) -> object:
    if name == "mine":
        from pfse.episodes.mining import mine

        return mine
    raise AttributeError(f"module 'pfse' has no attribute {name!r}")
