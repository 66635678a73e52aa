"""Reads a file of plans: a table of steps, a table of legs, or one plan a line."""

from collections.abc import Sequence
from pathlib import Path

from pfse.plans import Dimension, Planbase
from stream_app.errors import BadInput
from stream_app.ingest.fields import folded
from stream_app.ingest.tables.attributes import located, read_columns
from stream_app.ingest.tables.delimited import read_table
from stream_app.ingest.tables.dimension import read_dimension
from stream_app.settings import Settings
from stream_app.settings.plans import parse_cut


def load_plans(path: Path, settings: Settings) -> tuple[Planbase, Dimension | None]:
    """The plans and their dimension table, each with the cuts that name one of its attributes."""
    if settings.layout == "lines":
        return _read_lines(path, settings), read_dimension(settings)
    planbase = _read_rows(path, settings)
    own = {name.casefold() for name in planbase.attributes}
    cuts = [cut for cut in settings.cut if parse_cut(cut)[0].casefold() in own]
    with located(path, None):
        for attribute, scale in map(parse_cut, cuts):
            planbase = planbase.cut(attribute, *scale)
    return planbase, read_dimension(settings, cuts)


def _read_lines(path: Path, settings: Settings) -> Planbase:
    """A plan's id is its line."""
    with read_table(path, encoding=settings.encoding, header=False) as table:
        plans = dict(table.rows)
    if set(map(folded, next(iter(plans.values()), []))) >= {"plan", "step"}:
        raise BadInput(f"{path} starts with the header of a table; leave out --layout lines")
    with located(path, list(plans)):
        return Planbase(plans)


def _read_rows(path: Path, settings: Settings) -> Planbase:
    wanted = {
        "plan": settings.plan_field or "plan",
        "step": settings.step_field,
        "item": settings.item_field,
        "from": settings.from_field,
        "to": settings.to_field,
    }
    plain = set(map(folded, wanted.values()))

    def recognise(cells: Sequence[str]) -> int:
        return len(plain.intersection(map(folded, cells)))

    with read_table(path, encoding=settings.encoding, recognise=recognise) as table:
        if not table.header:
            raise BadInput(f"{path}: there are no plans")
        found = {role: name for role in wanted if (name := _column(wanted[role], table.header, path))}
        # Legs are meant if their columns were named, or if there is one of them and no item.
        named = {"from_field", "to_field"} & settings.model_fields_set
        has_item = "item" in found or "item_field" in settings.model_fields_set
        legs = bool(named) or (not has_item and ("from" in found or "to" in found))
        roles = ["plan", "step", *(["from", "to"] if legs else ["item"])]
        if missing := [role for role in roles if role not in found]:
            raise BadInput(
                f"{path} has no column {' or '.join(repr(wanted[role]) for role in missing)}; its header is "
                f"{', '.join(table.header[:12])}. Name the columns with "
                + ", ".join(f"--{role}-field" for role in missing)
                + " (or for legs --from-field and --to-field)" * ("item" in missing)
                + ". For one plan a line, use --layout lines" * (not found)
            )
        names = [found[role] for role in roles]
        columns, lines = read_columns(table, path, keys=[names[0], *names[2:]])
    with located(path, lines):
        return (Planbase.from_legs if legs else Planbase.from_steps)(columns, *names)


def _column(wanted: str, header: Sequence[str], path: Path) -> str | None:
    fitting = [wanted] if wanted in header else [name for name in header if folded(name) == folded(wanted)]
    if len(fitting) > 1:
        raise BadInput(f"{path}: both {fitting[0]!r} and {fitting[1]!r} could be {wanted!r}; rename one")
    return fitting[0] if fitting else None
