"""Whether a file's dates have the day or the month first. A file has one order, which any row can settle."""

import re
from pathlib import Path

from pfse.arrays import Ints
from stream_app.errors import BadInput
from stream_app.ingest.times.spellings import DateOrder, ask_for_order
from stream_app.ingest.unreadable import shown

#: The start of a cell that holds a date such as 28/02/2026. JSON may quote it and escape its slashes.
_YEAR_LAST = re.compile(rb'\0"? *(?:[A-Za-z]{3,9},? +)?(\d\d?)\\?([-/. ]) ?(\d\d?)\\?[-/., ] ?\d{4}')


class OrderOfDates:
    """Is shown the time column of one file, piece by piece."""

    def __init__(self, path: Path) -> None:
        self._path = path
        #: The line and the text of the first date that fits only each order.
        self._proofs: dict[DateOrder, tuple[int, str]] = {}
        #: The first date that reads differently in the two. One with dots is taken to have the day first.
        self._doubt: tuple[int, str] | None = None
        self._any = False

    @property
    def proven(self) -> DateOrder | None:
        return next(iter(self._proofs), None)

    @property
    def pending(self) -> bool:
        """Whether there are dates that cannot be read until a later row settles their order."""
        return self._any and not self._proofs

    def look_at(self, column: bytes, lines: Ints) -> None:
        """Raises `BadInput` if the file has dates of both orders."""
        column = b"\0" + column
        seen = set()
        for match in _YEAR_LAST.finditer(column):
            if match[0] not in seen:
                seen.add(match[0])
                self._note(match, lines)
        if len(self._proofs) > 1:
            (line, text), (other_line, other) = self._proofs["day"], self._proofs["month"]
            raise BadInput(
                f"{self._path}: {shown(text)} in line {line} has the day first, and {shown(other)} in line "
                f"{other_line} the month; write all dates one way, or set time_format"
            )

    def final(self) -> DateOrder:
        """The order, once all rows have been shown.

        Raises `BadInput` if it matters and none has settled it.
        """
        if not self._proofs and self._doubt:
            raise BadInput(f"{self._path}, line {self._doubt[0]}: {ask_for_order(self._doubt[1])}")
        return self.proven or "day"

    def _note(self, match: re.Match[bytes], lines: Ints) -> None:
        def place() -> tuple[int, str]:
            column, start = match.string, match.start()
            cell = column[start + 1 : column.index(b"\0", start + 1)][:100].decode(errors="replace")
            return int(lines[column.count(b"\0", 0, start)]), cell.replace("\\", "").strip('" ')

        self._any = True
        first, second = int(match[1]), int(match[3])
        order: DateOrder = "day" if first > second else "month"
        if min(first, second) <= 12 < max(first, second) <= 31:
            if order not in self._proofs:
                self._proofs[order] = place()
        elif first != second and match[2] != b"." and self._doubt is None:
            self._doubt = place()
