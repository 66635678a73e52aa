"""Which column or JSON key plays which role.

A field that is set by name must be there. One that is not set goes by its plain name, and failing that by
the only usual other name that is present. Case, spaces and punctuation in a name do not matter.
"""

import re
from collections.abc import Sequence
from typing import Literal

from stream_app.ingest.unreadable import Unreadable, shown
from stream_app.settings import Settings

Role = Literal["source", "type", "time", "probability", "id", "plan", "fleet", "filter"]

OTHER_NAMES: dict[Role, tuple[str, ...]] = {
    "source": ("sourceid", "sourcename"),
    "type": ("eventtype", "event", "eventname", "label"),
    "time": ("timestamp", "ts", "datetime", "eventtime", "date"),
    "probability": ("confidence", "score", "prob", "conf"),
}


def chosen_fields(settings: Settings) -> dict[Role, str | None]:
    """The roles in use, each with the name that it was given, or None."""
    fields: dict[Role, str | None] = {
        "source": settings.source_field,
        "type": settings.type_field,
        "time": settings.time_field,
        "probability": settings.probability_field,
        "id": settings.id_field,
        "plan": settings.plan_field,
        "fleet": settings.fleet_field,
        "filter": settings.filter_field,
    }
    return {role: name for role, name in fields.items() if name or role in OTHER_NAMES}


def folded(name: str) -> str:
    """A name without what does not matter. A percent sign does, since it changes what the values mean."""
    return re.sub(r"[^\w%]|_", "", name.casefold()) or name


def find(role: Role, chosen: str | None, names: Sequence[str]) -> int | None:
    """The position in `names` of the field for `role`. Raises `Unreadable` if several fit equally well."""
    wanted = chosen or role
    plain = [folded(name) for name in names]
    for fitting in (
        [at for at, name in enumerate(names) if name == wanted],
        [at for at, name in enumerate(plain) if name == folded(wanted)],
        [at for at, name in enumerate(plain) if not chosen and name in OTHER_NAMES[role]],
    ):
        if len(fitting) > 1:
            both = " and ".join(shown(names[at]) for at in fitting[:2])
            fix = "rename one" if names[fitting[0]] == names[fitting[1]] else f"choose with {role}_field"
            raise Unreadable("malformed", f"both {both} could be the {role}; {fix}")
        if fitting:
            return fitting[0]
    return None


def remedy(role: Role) -> str:
    """What to set when the field for `role` is absent."""
    extra = ", or default_probability for events without one" if role == "probability" else ""
    return f"set {role}_field{extra}"
