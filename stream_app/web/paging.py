"""Lists are sent a page at a time, so an answer stays small however much there is."""

import heapq
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

Json = dict[str, Any]


class Pager:
    """Fills `answer`. A list's page is asked for as `<list>_page`, from 1, and described under `pages`."""

    def __init__(self, query: Mapping[str, str]) -> None:
        self.answer: Json = {"pages": {}}
        self._query = query

    def add(
        self, name: str, items: Collection[T], size: int, order: Callable[[T], Any], show: Callable[[T], Json]
    ) -> None:
        """A page past the end gives the last, since lists shrink while people read them."""
        asked = self._query.get(f"{name}_page", "")[:9]
        number = max(1, min(int(asked) if asked.isdecimal() else 1, -(-len(items) // size)))
        self.answer[name] = list(
            map(show, heapq.nsmallest(number * size, items, key=order)[(number - 1) * size :])
        )
        self.answer["pages"][name] = {"number": number, "size": size, "total": len(items)}


def by_name(name: str) -> tuple[str, int, str]:
    """Alphabetical, with pump-2 before pump-10."""
    return name.rstrip("0123456789"), len(name), name


def by_likeness(name: str, search: str) -> tuple[bool, bool]:
    """The name that was searched for comes first, and then those that start with it."""
    folded = name.casefold()
    return folded != search, not folded.startswith(search)
