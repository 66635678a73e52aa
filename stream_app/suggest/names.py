"""What a field's name says about it. A name is a hint: the contents must fit too, and can do without one."""

import re

from stream_app.ingest.fields import Role, is_usual

_WORDS: dict[Role, str] = {
    "source": "source device machine host hostname camera sensor station asset equipment node turbine unit "
    "server element router switch vehicle pump channel instance anlage maschine gerät",
    "type": "type event alarm alert error fault failure code label class species message msg kind phase "
    "signature tag template description activity meldung fehler störung",
    "time": "time timestamp ts date datetime start begin raised occurred created first zeit datum",
    "probability": "probability prob confidence conf score likelihood certainty p",
}
#: A field with one of these words describes an event, or its end, and is seldom one of the four.
_AGAINST = (
    "end stop clear cleared reset last until duration severity priority level status state count version"
)


def words_of(name: str) -> set[str]:
    """The words in `after.startTime` or `ALARM_ID`."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def name_says(role: Role, name: str) -> int:
    """2 if `name` is usual for `role`, 1 if it hints at it, and -1 if it speaks against it."""
    words = words_of(name)
    if is_usual(role, name):
        return 2
    hinted = not words.isdisjoint(_WORDS[role].split())
    if not words.isdisjoint(_AGAINST.split()):
        return 0 if hinted and role == "type" else -1
    # A `device type` or a `machine code` is not what happened.
    if role == "type" and not words.isdisjoint(_WORDS["source"].split()):
        return -1
    return int(hinted)
