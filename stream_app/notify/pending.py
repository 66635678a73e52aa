"""What one partition has yet to send, and the bookmark from which another process can carry on.

A problem's notices are first *held*. If its closing arrives meanwhile, it was over before anyone could be
told, and all of them are dropped. Once released they are *due*, and are sent whatever follows: the receiver
may have heard of the opening, so it must hear of the end.

Notices are thus not finished in the order of their offsets, and one offset cannot say what is left. The
bookmark is the oldest unfinished offset, with a note of which later ones are unfinished too. Say that A opens
at 0, B opens at 1 and closes at 2, and A is still held. The bookmark is 0, with the note "read up to 3, and 0
is held". After a restart 1 and 2 are read again, and skipped.

A new receiver is also owed the open problems whose records have expired. Their newest records are *recalled*
from the statuses and held, under negative offsets, until the partition turns out to have one of its own. The
note names those that are unfinished.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain

import msgspec

from stream_app.kafka.client.subscription import Bookmark
from stream_app.notify.notice import Notice

#: A broker takes a note of 4,096 bytes. What follows this many unfinished notices counts as unread.
_MOST_NOTED = 400
#: Likewise, the problems whose ids sort after this many recalled ones count as unsent.
_MOST_NAMED = 16


class _Note(msgspec.Struct, array_like=True):
    """Offsets are counted from the bookmark's."""

    read: int = 0
    held: frozenset[int] = frozenset()
    due: frozenset[int] = frozenset()
    owed: tuple[str, ...] = ()
    owed_from: str | None = None
    #: An opening before this offset may have been sent, although the note had no room to say so.
    unsure: int = 0

    def owes(self, problem: str) -> bool:
        return problem in self.owed or (self.owed_from is not None and problem >= self.owed_from)


class Pending:
    """`open_problems` has the newest record of each of the partition's open problems, by the problem's id."""

    def __init__(self, bookmark: Bookmark, open_problems: Mapping[str, bytes] | None = None) -> None:
        self._base, self._note = bookmark.offset, _Note(owed_from="" if bookmark == Bookmark() else None)
        # An offset that was set with Kafka's own tools has no note.
        with suppress(ValueError):
            self._note = msgspec.json.decode(bookmark.note, type=_Note)
        self._next = bookmark.offset
        self._sent_to = self._unsure = self._base + self._note.unsure
        owed = sorted(each for each in (open_problems or {}).items() if self._note.owes(each[0]))
        recalled = [Notice.read(offset, record) for offset, (_, record) in enumerate(owed, -len(owed))]
        self._recalled = {notice.subject: notice.id for notice in recalled}
        self._held = {notice.subject: [notice] for notice in recalled}
        self._due: dict[int, Notice] = {}

    def add(self, notice: Notice) -> None:
        """Take the partition's next notice."""
        if notice.offset < self._next:
            # The log was cut back, so the note is about other records.
            self._base, self._note = notice.offset, _Note()
            self._sent_to = self._unsure = 0
        self._next, place = notice.offset + 1, notice.offset - self._base
        recalled = self._recalled.pop(notice.subject, None)
        # The record replaces a recalled one that is held. One that is released may be the very same record.
        if recalled and not self._held.pop(notice.subject, None) and recalled == notice.id:
            return
        if place in self._note.due:
            self._due[notice.offset] = notice
        elif 0 <= place < self._note.read and place not in self._note.held:
            return
        elif notice.subject in self._held and notice.closes:
            if self._held.pop(notice.subject)[0].offset < self._unsure:
                self._due[notice.offset] = notice
        elif notice.subject in self._held or notice.opens:
            self._held.setdefault(notice.subject, []).append(notice)
        else:
            self._due[notice.offset] = notice

    @property
    def held(self) -> list[str]:
        return list(self._held)

    def release(self, subject: str) -> None:
        self._due |= {notice.offset: notice for notice in self._held.pop(subject)}

    @property
    def due(self) -> list[Notice]:
        """The oldest first."""
        return [self._due[offset] for offset in sorted(self._due)]

    def finish(self, notice: Notice) -> None:
        del self._due[notice.offset]
        self._sent_to = max(self._sent_to, notice.offset + 1)

    def bookmark(self) -> Bookmark | None:
        """None while it is reading again what the last bookmark covers, which therefore still holds."""
        if self._next < self._base + self._note.read:
            return None
        notices = [*self._due.values(), *chain.from_iterable(self._held.values())]
        owed = sorted(notice.subject for notice in notices if notice.offset < 0)
        offsets = sorted([*(notice.offset for notice in notices if notice.offset >= 0), self._next])
        *unfinished, read = offsets[: _MOST_NOTED + 1]
        base = offsets[0]
        due = frozenset(offset - base for offset in unfinished if offset in self._due)
        held = frozenset(offset - base for offset in unfinished if offset not in self._due)
        unsure = self._sent_to if self._sent_to > read else self._unsure
        named, owed_from = tuple(owed[:_MOST_NAMED]), min(owed[_MOST_NAMED:], default=None)
        note = _Note(read - base, held, due, named, owed_from, max(unsure - base, 0))
        return Bookmark(base, msgspec.json.encode(note, order="sorted").decode())
