"""Probabilistic frequent serial episodes: arrays or a data frame in, results out.

`mine` and `summarise` are loaded on first use, so that importing the package does not load Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pfse.episodes.query import Query
from pfse.episodes.results import Found, IncompleteSearchWarning, Result
from pfse.events import Events

if TYPE_CHECKING:
    from pfse.episodes.mine import mine
    from pfse.summary import summarise

__all__ = ["Events", "Found", "IncompleteSearchWarning", "Query", "Result", "mine", "summarise"]

_HOMES = {"mine": "pfse.episodes.mine", "summarise": "pfse.summary"}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'pfse' has no attribute {name!r}")
