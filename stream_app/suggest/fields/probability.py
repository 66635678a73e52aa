"""Finds the field, if there is one, that says how likely each event was real."""

from collections.abc import Mapping

from stream_app.ingest.fields import is_usual
from stream_app.ingest.numbers import read_probability
from stream_app.ingest.unreadable import Unreadable
from stream_app.settings import Settings
from stream_app.settings.input import NO_FIELD
from stream_app.suggest.fields.names import name_points
from stream_app.suggest.proposal import Proposal


def propose_probability(columns: Mapping[str, list[str]], given: Settings, proposal: Proposal) -> None:
    """Scores up to 100 need a name that says so. Any field of fractions from 0 to 1 will do without."""
    fitting = []
    for name, cells in columns.items():
        hint, values = name_points("probability", name), set(cells[:: max(1, len(cells) // 2000)]) - {""}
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
