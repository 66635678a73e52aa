"""One chain's numbers over a stretch of events: its count, its occurrences and its surprise."""

from collections.abc import Iterator
from typing import cast

from pfse import Events, Query
from pfse.chains import Chain, EventLog, as_episode, least_likely, measure_chain, occurrences, typical_gaps
from pfse.episodes.counts import count_distribution
from pfse.episodes.surprise import LEVEL, explain_surprise
from stream_app.cli.output.chart import chart
from stream_app.model.records import timestamp
from stream_app.model.text import duration_text, p_text

_SHOWN = 5


def frequency(log: EventLog, chain: Chain, query: Query) -> Iterator[str]:
    found = measure_chain(log, chain, log.start, query)
    count_error = f" ± {found.expected_count_error:.3f}" if found.expected_count_error > 0 else ""
    error = f" ± {found.probability_error:.3f}" if found.probability_error > 0 else ""
    frequent = "frequent" if found.probability >= query.threshold and found.probability else "not frequent"
    yield f"Expected count: {found.expected_count:,.6f}{count_error}"
    yield (
        f"Pr(count ≥ {query.min_count}) = {found.probability:.6f}{error}: "
        f"{frequent} at {query.min_probability:g}"
    )
    if query.method != "optimized":
        yield f"Those are by {query.method}, {query.frequency}. The chart is by optimized."
    elif query.frequency == "distinct":
        yield "Those and the chart are of the distinct count. Alerts and the list below are not."
    chances, sampling_error = count_distribution(
        *as_episode(log, chain.steps), query.max_span, query.frequency
    )
    yield ""
    yield from chart(chances, query.min_count)
    if sampling_error:
        yield f"The events are too dense for an exact chart. It is of sampled worlds, ± {sampling_error:.3f}."


def latest_occurrences(log: EventLog, chain: Chain, query: Query) -> Iterator[str]:
    found = occurrences(log, chain, log.start, cast(int | None, query.max_span))
    if not found:
        yield "It never occurs within max_span. Alerts also try longer spans; to see those, give --max-span."
        return
    least = least_likely(found)
    likely = [each for each in found if each.probability >= least]
    yield "Latest occurrences, with each event's probability and time after the first"
    for each in likely[-_SHOWN:]:
        text, before = "", each.times[0]
        for name, time, probability in each.events(log, chain):
            after = f", +{duration_text(time - each.times[0])}" if time > each.times[0] else ""
            sign = "" if not text else " → " if time > before else " + "
            text += f"{sign}{name} ({probability:.2f}{after})"
            before = time
        yield f"  {timestamp(each.times[0]):<24}  {text}"
    if gaps := typical_gaps(likely):
        yield "Typical gaps: " + ", ".join(map(duration_text, gaps))


def surprise(events: Events, episode: tuple[str, ...], count: float, query: Query) -> Iterator[str]:
    """The test of `pfse mine`, which asks whether every step of the episode is needed."""
    (count, chance, p_value), reason = explain_surprise(events, episode, query.max_span, count)
    surprising = p_value <= LEVEL
    yield (
        f"Surprise: {count:,.1f} against {chance:,.1f} by chance, "
        f"p-value {p_text(p_value)}: {'surprising' if surprising else 'not surprising'} at {LEVEL:g}"
    )
    yield f"  {'The closest explanation, ruled out' if surprising else 'Not ruled out'}: {reason}."
