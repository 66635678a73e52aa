"""Finds the probability, the source and the type among a file's fields.

The source and the type are both fields whose values recur. They differ in how they relate to time: events
that come close together tend to share their source, and within a source, types come in a typical order.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints
from stream_app.errors import BadInput
from stream_app.ingest.fields import Role, find_named, is_usual, listed_names
from stream_app.ingest.numbers import read_probability
from stream_app.ingest.unreadable import MAX_NAME, Unreadable
from stream_app.settings import Settings
from stream_app.settings.input import NO_FIELD
from stream_app.suggest.names import name_says
from stream_app.suggest.order import order_evidence
from stream_app.suggest.proposal import Proposal
from stream_app.suggest.sample import FileSample
from stream_app.suggest.times import propose_time

_MOST_CANDIDATES = 10

#: Evidence from contents, in standard deviations, that is taken for more than chance.
_CLEAR = 4.0


class _Category(NamedTuple):
    """A field whose values recur, with each row's value as a number. The rows are in the order of time."""

    name: str
    codes: Ints
    values: list[str]

    def determines(self, other: "_Category") -> bool:
        return len(np.unique(self.codes * len(other.values) + other.codes)) == len(self.values)

    def __str__(self) -> str:
        return f"{len(self.values):,} values seen, such as {listed_names(self.values[:3])}"


def propose_columns(sample: FileSample, given: Settings, proposal: Proposal) -> None:
    """Raises `BadInput` if there is no time or no type."""
    if sample.array:
        proposal.set("events_field", sample.array, "Each payload holds its events in this array.")
    time = propose_time(sample.columns, given, proposal)
    columns = {name: cells for name, cells in sample.columns.items() if name not in time.fields}
    own = {name: cells for name, cells in columns.items() if name not in sample.outer}
    if not given.probability_field:
        _propose_probability(own, given, proposal)
    columns.pop(str(proposal.values.get("probability_field")), None)
    # Ties are shuffled: a file that lists them by name would seem to have an order.
    rows = np.lexsort((np.random.default_rng(0).random(len(time.times)), time.times))
    categories = [each for name, cells in columns.items() if (each := _category(name, cells, rows))]
    sources = _candidates("source", given.source_field, categories, columns, rows)
    types = _candidates(
        "type", given.type_field, [each for each in categories if each.name in own], columns, rows
    )
    if not types:
        raise BadInput(
            f"none of {listed_names(list(sample.columns))} looks like the type of an event; "
            "give --type-field, or --jq if the events are inside a string"
        )
    _propose_source_and_type(sources, types, time.times[rows], proposal)


def _propose_probability(columns: Mapping[str, list[str]], given: Settings, proposal: Proposal) -> None:
    fitting = []
    for name, cells in columns.items():
        hint, values = name_says("probability", name), set(cells[:: max(1, len(cells) // 2000)]) - {""}
        scales = [given.probability_scale, *[100] * (hint > 0 and given.probability_scale == 1)]
        scale = next((scale for scale in scales if _are_probabilities(values, scale)), None)
        if values and scale and (hint > 0 or (hint == 0 and len(values) > 2)):
            fitting.append((hint, len(values), name, scale))
    if not fitting:
        if any(is_usual("probability", name) for name in columns):
            proposal.set(
                "probability_field", NO_FIELD, "The field with that name does not hold probabilities."
            )
        proposal.set(
            "default_probability", 1, "No field holds probabilities, so every event counts as certain."
        )
        return
    hint, _, name, scale = max(fitting)
    proposal.set("probability_field", name, f"Its values lie between 0 and {scale:g}.")
    if scale != 1:
        proposal.set("probability_scale", scale, "The scores seem to be percentages.")
    if not all(columns[name]):
        proposal.set("default_probability", 1, "Some events have no probability. They count as certain.")
    if not hint or sum(each[0] == hint for each in fitting) > 1:
        proposal.doubts.append(
            f"Whether {name!r} is how likely an event was real. If no field is, set probability_field to "
            f"{NO_FIELD!r} and default_probability to 1."
        )


def _are_probabilities(values: set[str], scale: float) -> bool:
    """All but the odd one, which is then a bad row."""
    bad = 0
    for value in values:
        try:
            read_probability(value, scale)
        except Unreadable:
            bad += 1
    return bad <= len(values) // 50


def _category(name: str, cells: list[str], rows: Ints, chosen: bool = False) -> _Category | None:
    """None for a field that is mostly empty, holds measurements or times, or whose values do not recur."""
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int64)[rows]
    each = _Category(name, codes, list(numbers))
    if chosen or is_usual("type", name) or is_usual("source", name):
        return each
    recurs = len(numbers) <= max(len(cells) / 3, min(len(cells) - 1, 20))
    fractions = sum(_is_fraction(value) for value in numbers) > len(numbers) / 2
    sound = cells.count("") <= len(cells) / 20 and max(map(len, numbers)) <= MAX_NAME
    return each if recurs and sound and not fractions else None


def _is_fraction(text: str) -> bool:
    try:
        return not float(text.replace(",", ".")).is_integer()
    except ValueError:
        return False


def _candidates(
    role: Role, chosen: str | None, categories: list[_Category], columns: Mapping[str, list[str]], rows: Ints
) -> list[_Category]:
    """The fields that could play `role`.

    One that follows from a finer one, as a severity does from a code or a site from a device, is left out.
    """
    if chosen:
        parts = [list(columns.values())[at] for at in find_named(chosen, list(columns))]
        if not parts and chosen != NO_FIELD:
            raise BadInput(f"there is no field {chosen!r}, only {listed_names(list(columns))}")
        each = parts and _category(chosen, list(map("/".join, zip(*parts, strict=True))), rows, chosen=True)
        return [each] if each else []
    varied = [each for each in categories if len(each.values) > 1 or name_says(role, each.name) == 2]
    best = sorted(varied, key=lambda each: (-name_says(role, each.name), -len(each.values)))[
        :_MOST_CANDIDATES
    ]
    return [
        each
        for at, each in enumerate(best)
        if name_says(role, each.name) > 0 or not any(other.determines(each) for other in best[:at])
    ] or [each for each in categories if role == "type"][:1]


def _propose_source_and_type(
    sources: list[_Category], types: list[_Category], times: Floats, proposal: Proposal
) -> None:
    one_source = _Category(NO_FIELD, np.zeros(len(times), np.int64), [""])
    pairs = [
        (_merit(source, type_), source, type_)
        for source in [*sources, *[one_source] * ("source_field" not in proposal.values or not sources)]
        for type_ in types
        if source.name != type_.name or "source_field" in proposal.values
    ]
    pairs.sort(key=lambda pair: pair[0], reverse=True)
    (names, evidence), source, type_ = pairs[0]
    proposal.set("type_field", type_.name, f"It says what happened: {type_}.")
    if source is one_source:
        proposal.set(
            "source_field", NO_FIELD, "No field looks like a device, so all events are of one source."
        )
    else:
        proposal.set("source_field", source.name, f"It says where: {source}.")
    for (other_names, other_evidence), other_source, other_type in pairs[1:2]:
        if other_names == names and (evidence < _CLEAR or other_evidence > 0.8 * evidence):
            proposal.doubts.append(
                f"Which fields are the source and the type: {other_source.name!r} and {other_type.name!r} "
                "fit about as well."
            )


def _merit(source: _Category, type_: _Category) -> tuple[int, float]:
    """What the names say for this choice, and then what the contents say."""
    rows = np.argsort(source.codes, kind="stable")
    within = np.diff(source.codes[rows]) == 0
    kinds = type_.codes[rows]
    # Order counts for less, since sources can have one too: a wave reaches the same station first each time.
    order = order_evidence(kinds[:-1][within], kinds[1:][within]) / 4
    evidence = order + _clustering(source.codes, type_.codes)
    if len(source.values) > 1:
        # A field of numbers must earn its place, or any measurement would split the feed. Words mean
        # something.
        evidence += -_CLEAR if all(map(str.isdecimal, source.values)) else _CLEAR / 2
    return name_says("source", source.name) + name_says("type", type_.name), evidence


def _clustering(source: Ints, type_: Ints) -> float:
    """By how many standard deviations neighbours of different types share a source more than strangers do."""

    def share(others: Ints) -> float:
        different = type_ != type_[others]
        return float((different & (source == source[others])).sum() / max(different.sum(), 1))

    rows = np.arange(len(source))
    near, far = share(np.roll(rows, 1)), share(np.random.default_rng(0).permutation(rows))
    mean = (near + far) / 2
    return (near - far) * math.sqrt(len(source) / max(2 * mean * (1 - mean), 1e-9))
