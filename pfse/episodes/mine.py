"""`pfse.mine`: the search as people call it, with results that can tell more about themselves."""

import warnings

from pfse.episodes.mining import search
from pfse.episodes.origin import MinedSource
from pfse.episodes.query import STATE_BUDGET, WORK_BUDGET, Frequency, Method, Progress, Query, Span
from pfse.episodes.results import IncompleteSearchWarning, Result
from pfse.sources import ColumnNames, EventSources, read_sources


def mine(
    events: EventSources,
    *,
    min_count: int = 10,
    min_probability: float = 0.9,
    max_span: Span = None,
    max_length: int | None = 5,
    method: Method = "optimized",
    frequency: Frequency = "non-overlapped",
    threads: int = 1,
    work_budget: int | None = WORK_BUDGET,
    state_budget: int = STATE_BUDGET,
    normal_above: int = 50,
    gamma_normal: float = 0.5,
    gamma_binomial: float = 0.7,
    progress: Progress | None = None,
    columns: ColumnNames | None = None,
) -> Result:
    """Find the episodes that occur at least `min_count` times with at least `min_probability`.

    `events` may be a data frame with the columns `type` and `time`, and optionally `probability` and
    `source`. `columns` gives their names if they have others. Each source is mined on its own.

    `max_span` is the longest time from an occurrence's first event to its last: a number in the unit of the
    times, or a timedelta for datetimes. It and `max_length` may be None for no limit. `threads` changes only
    the speed. `progress(length, share)` is called about ten times a second. `normal_above` and the gammas
    are N, γ_N and γ_B of the `paper-*` methods.

    If `work_budget` runs out, the result holds all episodes up to its `complete_to_length`, and an
    `IncompleteSearchWarning` says so. Past `state_budget` a probability is an estimate with a stated error.
    """
    if not isinstance(threads, int) or threads < 1:
        raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}")
    query = Query(
        min_count=min_count,
        min_probability=min_probability,
        max_span=max_span,
        max_length=max_length,
        method=method,
        frequency=frequency,
        work_budget=work_budget,
        state_budget=state_budget,
        normal_above=normal_above,
        gamma_normal=gamma_normal,
        gamma_binomial=gamma_binomial,
    )
    given = read_sources(events, columns)
    parts = []
    for source, own in given.sources.items():
        parts.append(search(own, query, threads, progress))
        origin = MinedSource(source, own, query, given.zone)
        for found in parts[-1]:
            found.origin = origin
    result = Result(
        [found for part in parts for found in part],
        sum(part.candidates for part in parts),
        sum(part.pruned for part in parts),
        min((n for part in parts if (n := part.complete_to_length) is not None), default=None),
        sum(part.work for part in parts),
        query,
        given.library,
    )
    if result.complete_to_length is not None:
        warnings.warn(
            f"the work budget ran out, so the result is complete only to length {result.complete_to_length}: "
            "raise min_count or work_budget, or lower max_span or max_length",
            IncompleteSearchWarning,
            stacklevel=2,
        )
    return result
