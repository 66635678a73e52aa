"""Reads a file of plans: a table of steps, a table of legs, or one plan a line."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pfse.plans import Dimension, Planbase, read_number
from stream_app.errors import BadInput
from stream_app.ingest.cells import TEXT, Cells, text_column
from stream_app.ingest.columns import ColumnReader
from stream_app.ingest.fields import clean_name, find_named, find_usual, folded, joined, parts_of
from stream_app.ingest.tables import TableRequest, read_table
from stream_app.ingest.tables.attributes import located, read_columns
from stream_app.ingest.tables.dimension import read_dimension
from stream_app.ingest.times import checks
from stream_app.ingest.times.order import OrderOfDates
from stream_app.ingest.times.pairing import time_fields
from stream_app.ingest.unreadable import Unreadable
from stream_app.settings import Settings
from stream_app.settings.plans import parse_cut

#: In SPMF's format these end a step and a plan, and a line that starts with one of the others is a comment.
_END_OF_STEP, _END_OF_PLAN, _COMMENTS = "-1", "-2", ("#", "%", "@")


class LoadedPlans(NamedTuple):
    """Plans and their dimension table, each with the cuts that name one of its attributes.

    `columns` says what the file was read as.
    """

    planbase: Planbase
    dimension: Dimension | None
    columns: str


def load_plans(path: Path, settings: Settings) -> LoadedPlans:
    """Raises `BadInput` with the file and the line."""
    if settings.layout == "lines":
        planbase, columns = _read_lines(path, settings)
        return LoadedPlans(planbase, read_dimension(settings), columns)
    try:
        planbase, columns = _read_rows(path, settings)
    except Unreadable as error:
        raise BadInput(f"{path}: {error.detail}") from None
    own = {name.casefold() for name in planbase.attributes}
    cuts = [cut for cut in settings.cut if parse_cut(cut)[0].casefold() in own]
    with located(path, None):
        for attribute, scale in map(parse_cut, cuts):
            planbase = planbase.cut(attribute, *scale)
    return LoadedPlans(planbase, read_dimension(settings, cuts), columns)


def _read_lines(path: Path, settings: Settings) -> tuple[Planbase, str]:
    """A plan's id is its line. Spaces separate items only in a file that has no other separator."""
    with read_table(TableRequest(path, settings.encoding, settings.sheet, header=False)) as table:
        plans, how = dict(table.rows), f"split at {table.separator!r}"
    uncommented = {line: cells for line, cells in plans.items() if not cells[0].startswith(_COMMENTS)}
    if uncommented and all(cells[-1].split()[-1] == _END_OF_PLAN for cells in uncommented.values()):
        plans, how = {line: _spmf_steps(cells) for line, cells in uncommented.items()}, "in SPMF's format"
    elif all(len(cells) == 1 for cells in plans.values()):
        plans, how = {line: cells[0].split() for line, cells in plans.items()}, "split at spaces"
    if set(map(folded, next(iter(plans.values()), []))) >= {"plan", "step"}:
        raise BadInput(f"{path} starts with the header of a table; leave out --layout lines")
    with located(path, list(plans)):
        cleaned = {line: list(map(clean_name, items)) for line, items in plans.items()}
        return Planbase(cleaned), f"none (one plan a line, {how})"


def _spmf_steps(cells: list[str]) -> list[str]:
    """Items with no mark between them happen together, so they are one step, such as `1+2`."""
    words = " ".join(cells).split()[:-1]
    if _END_OF_STEP not in words:
        return words
    return ["+".join(sorted(items)) for mark, items in groupby(words, _END_OF_STEP.__eq__) if not mark]


def _read_rows(path: Path, settings: Settings) -> tuple[Planbase, str]:
    wanted = {
        "plan": settings.plan_field or "plan",
        "step": settings.step_field,
        "item": settings.item_field,
        "from": settings.from_field,
        "to": settings.to_field,
    }
    plain = {folded(part) for name in wanted.values() for part in (name, *parts_of(name))}

    def recognise(cells: Sequence[str]) -> int:
        return len(plain.intersection(map(folded, cells)))

    with read_table(TableRequest(path, settings.encoding, settings.sheet, recognise=recognise)) as table:
        found = _find_columns(wanted, table.header, path, settings)
        # A step that is one column may be a number with thousands marks.
        keys = [name for role, names in found.items() for name in names if role != "step" or names[1:]]
        columns, lines = read_columns(table, path, keys)
    if len(found["step"]) == 1:
        found["step"] = _with_other_half(found["step"][0], columns, settings)
    names = {role: ",".join(parts) for role, parts in found.items()}
    for role, parts in found.items():
        if len(parts) > 1:
            rows = zip(*(columns[part] for part in parts), strict=True)
            columns[names[role]] = [joined("time" if role == "step" else role, row) for row in rows]
    for part in found["step"] if len(found["step"]) > 1 else ():
        del columns[part]
    said, steps = dict(names), columns[names["step"]]
    if settings.time_format or (steps and steps[0] and math.isnan(read_number(steps[0]))):
        steps[:], how = _order_by_time(steps, columns[names["plan"]], names["step"], lines, path, settings)
        said["step"] += f" ({how})"
    with located(path, lines):
        planbase = (Planbase.from_steps if "item" in found else Planbase.from_legs)(columns, *names.values())
    return planbase, "; ".join(f"{role} = {name}" for role, name in said.items())


def _find_columns(
    wanted: dict[str, str], header: list[str], path: Path, settings: Settings
) -> dict[str, list[str]]:
    """The columns of plan, step and item, or of plan, step, from and to. A time will do for the step."""
    if not header:
        raise BadInput(f"{path}: there are no plans")
    found = {role: at for role, name in wanted.items() if (at := find_named(name, header))}
    if "step" not in found and "step_field" not in settings.model_fields_set:
        time = find_usual("time", header)
        found |= {} if time is None else {"step": [time]}
    # Legs are meant if their columns were named, or if there is one of them and no item.
    named = {"from_field", "to_field"} & settings.model_fields_set
    has_item = "item" in found or "item_field" in settings.model_fields_set
    legs = bool(named) or (not has_item and ("from" in found or "to" in found))
    roles = ["plan", "step", *(["from", "to"] if legs else ["item"])]
    if missing := [role for role in roles if role not in found]:
        raise BadInput(
            f"{path} has no column {' or '.join(repr(wanted[role]) for role in missing)}; its header is "
            f"{', '.join(header[:12])}. Name the columns with "
            + ", ".join(f"--{role}-field" for role in missing)
            + (" (or for legs --from-field and --to-field)" if "item" in missing else "")
            + (". For one plan a line, use --layout lines" if not found else "")
        )
    return {role: [header[at] for at in found[role]] for role in roles}


def _with_other_half(step: str, columns: dict[str, list[str]], settings: Settings) -> list[str]:
    """The step's column, and if that holds a date or a time of day, the one that has the other."""
    names = list(columns)
    if not math.isnan(read_number(next(iter(columns[step]), "0"))):
        return [step]
    try:
        both = time_fields(
            names.index(step),
            names,
            lambda at: [cell for cell in columns[names[at]][:25] if cell],
            settings.model_copy(update={"time_field": None}),
        )
    except Unreadable as error:
        raise Unreadable(error.reason, error.detail.replace("time_field", "step_field")) from None
    return [names[at] for at in both]


def _order_by_time(
    times: list[str], plans: list[str], name: str, lines: list[int], path: Path, settings: Settings
) -> tuple[list[str], str]:
    """Numbers that put the rows in the order of their times, and how those were read.

    Ties keep their order.
    """
    column, numbers, order = text_column(times), np.array(lines, np.int64), OrderOfDates(path)
    if not settings.time_format:
        order.look_at(column, numbers)
    reader = ColumnReader(
        Cells({"time": column}, {"time": name}, TEXT._replace(date_order=order.final()), {}), settings
    )
    moments, kinds = reader.times()
    if reader.errors:
        row = min(reader.errors)
        raise BadInput(
            f"{path}, line {lines[row]}: {name} must number the steps or give their times; "
            f"{reader.errors[row].detail}"
        )
    if settings.time_format:
        codes = np.unique(plans, return_inverse=True)[1].astype(np.int32)
        checks.check_wrap(path, moments, codes, numbers, settings.time_format)
    how = checks.describe(kinds, settings, order.proven)
    if ties := len(times) - len(set(zip(plans, moments.tolist(), strict=True))):
        how += f"; {ties:,} with the time of the step before, which are taken in the order of their rows"
    return list(map(str, np.argsort(np.argsort(moments, kind="stable")).tolist())), how
