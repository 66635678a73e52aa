"""`pfse explain`: one episode's numbers, and why it does or does not alert."""

import difflib
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

import click
import msgspec

from pfse import Events
from pfse.episodes.counts import count_distribution
from pfse.episodes.results import Episode
from pfse.episodes.surprise import LEVEL, Surprise
from pfse.episodes.surprise.scene import Verdict
from stream_app.cli.loading import load_sources, skip_bad_option
from stream_app.cli.options import with_settings
from stream_app.cli.output.chart import chart
from stream_app.cli.output.feedback import announce_compiling, progress
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import chain, printable
from stream_app.engine.analysers.alerts.evidence import sightings
from stream_app.engine.analysers.alerts.history import History, between, trace
from stream_app.engine.analysers.alerts.ignore import is_ignored, split_chain
from stream_app.engine.analysers.alerts.look import Look
from stream_app.engine.analysers.alerts.routine import RISE, warm_up_of
from stream_app.engine.analysers.window import Window
from stream_app.errors import BadInput
from stream_app.ingest.decoders import Decoder
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.model.records import timestamp
from stream_app.settings import AlertSettings, InputSettings, MiningSettings, Settings, WindowSettings
from stream_app.settings.plans import TaxonomySettings
from stream_app.settings.values import format_duration

_MOST_STEPS = 100
_SHOWN = 5


@click.command()
@click.argument("file", type=Path)
@click.argument("types", nargs=-1, required=True)
@click.option("--source", metavar="NAME", help="Needed if the file has several.")
@click.option(
    "--at", metavar="TIME", help="Give the numbers of the window that ends then, not the whole file's."
)
@skip_bad_option
@with_settings(MiningSettings, WindowSettings, AlertSettings, InputSettings, TaxonomySettings)
def command(
    file: Path, types: tuple[str, ...], source: str | None, at: str | None, skip_bad: bool, settings: Settings
) -> None:
    """Show the count distribution, occurrences and surprise of the episode TYPES, and whether it alerts."""
    announce_compiling()
    end = None if at is None else _moment(at, settings)
    sources = load_sources([file], settings, skip_bad, () if source is None else (source,)).events
    if not sources:
        raise BadInput(f"{file} has no events")
    if len(sources) > 1:
        names = ", ".join(list(sources)[:10]) + ", ..." * (len(sources) > 10)
        raise BadInput(f"{file} has {len(sources):,} sources. Choose one with --source: {names}")
    [(source, events)] = sources.items()
    episode = _episode(types, source, events)
    start, end = (EARLIEST, LATEST + 1) if end is None else (end - settings.window, end)
    part = between(events, start, end)
    if not len(part):
        raise BadInput(f"the window that ends at {at} is empty: {source!r} has {_extent(events)}")
    window = Window(source, start, end, part, part, None, start, 0, None)
    look = Look(window, set(), None, settings.query(settings.work_budget))
    click.echo(click.style(f"{printable(source)}: {chain(episode)}", bold=True))
    click.echo(f"{'Whole file' if at is None else 'Window'}: {_extent(part)}")
    for section in (_frequency, _occurrences, _surprise):
        _show(section(look, episode))
    with progress("Replaying", len(events)) as advance:
        history = trace(source, events, episode, settings, advance)
    _show(_outcome(history, episode, settings))


def _extent(events: Events) -> str:
    first, last = timestamp(int(events.times[0])), timestamp(int(events.times[-1]))
    return f"{counted(len(events), 'event')} from {first} to {last}"


def _moment(text: str, settings: Settings) -> int:
    """RFC 3339, or a number as in the file."""
    plain = Settings.model_validate({"time_unit": settings.time_unit, "timezone": settings.timezone})
    times = (
        Decoder(plain)
        .decode([msgspec.json.encode({"type": "at", "time": text, "probability": 1})])
        .batch.time
    )
    if not len(times):
        raise BadInput(f"--at {text!r} is not a time such as 2026-03-01T08:00:00Z")
    return int(times[0])


def _episode(words: tuple[str, ...], source: str, events: Events) -> Episode:
    """Arrows between the types are allowed, so that an episode can be pasted from other output."""
    names = set(events.names)
    episode = tuple(s for word in words for s in ([word] if word in names else split_chain(word)) if s)
    if not 0 < len(episode) <= _MOST_STEPS:
        raise BadInput(f"an episode has 1 to {_MOST_STEPS} steps")
    for step in episode:
        if step not in names:
            close = difflib.get_close_matches(step, events.names, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise BadInput(f"source {source!r} has no event of type {step!r}{hint}")
    return episode


def _frequency(look: Look, episode: Episode) -> Iterator[str]:
    query, found = look.query, look.found(episode)
    count_error = f" ± {found.expected_count_error:.3f}" * (found.expected_count_error > 0)
    error = f" ± {found.probability_error:.3f}" * (found.probability_error > 0)
    frequent = "frequent" if found.probability >= query.threshold and found.probability else "not frequent"
    yield f"Expected count: {found.expected_count:,.6f}{count_error}"
    yield (
        f"Pr(count ≥ {query.min_count}) = {found.probability:.6f}{error}: "
        f"{frequent} at {query.min_probability:g}"
    )
    if query.method != "optimized":
        yield f"Those are by {query.method}, {query.frequency}. The chart is by optimized."
    chances, sampling_error = count_distribution(look.window.events, episode, query.max_span)
    yield ""
    yield from chart(chances, query.min_count)
    if sampling_error:
        yield f"The events are too dense for an exact chart. It is of sampled worlds, ± {sampling_error:.3f}."


def _occurrences(look: Look, episode: Episode) -> Iterator[str]:
    seen = sightings(look, episode, _SHOWN)
    if not seen["occurrences"]:
        yield "It never occurs."
        return
    yield "Latest occurrences, with each event's probability and time after the first"
    for first, *rest in seen["occurrences"]:
        steps = [f"{first['type']} ({first['probability']:.2f})"]
        for event in rest:
            after = datetime.fromisoformat(event["time"]) - datetime.fromisoformat(first["time"])
            steps.append(f"{event['type']} ({event['probability']:.2f}, +{after.total_seconds():g}s)")
        yield f"  {first['time']:<24}  {chain(steps)}"
    if seen["typical_gaps"]:
        yield "Typical gaps: " + ", ".join(f"{gap:g}s" for gap in seen["typical_gaps"])


def _surprise(look: Look, episode: Episode) -> Iterator[str]:
    verdict = look.verdict(episode)
    count, chance, p_value = Surprise.of(look.count(episode), verdict)
    surprising = p_value <= LEVEL
    yield (
        f"Surprise: {count:,.1f} against {chance:,.1f} by chance, "
        f"p-value {_p(p_value)}: {'surprising' if surprising else 'not surprising'} at {LEVEL:g}"
    )
    lead = "The closest explanation, ruled out" if surprising else "Not ruled out"
    yield f"  {lead}: {_because(verdict, episode)}."


def _show(lines: Iterable[str]) -> None:
    click.echo("\n" + "\n".join(map(printable, lines)))


def _p(p_value: float) -> str:
    return f"{p_value:.2g}" if p_value > 1e-300 else "<1e-300"


def _because(verdict: Verdict, episode: Episode) -> str:
    apart = [episode[step] for step in verdict.steps]
    rest = chain(name for step, name in enumerate(episode) if step not in verdict.steps)
    match verdict.null:
        case "chatter":
            return "a single type, however often it repeats, is chatter"
        case "unlinked":
            return f"{apart[1]} follows {apart[0]} too seldom to tell it from chance"
        case "activity":
            return f"{apart[0]} just comes when the source is busy"
        case "moved":
            return f"{chain(apart)} is independent of {rest}"


def _outcome(history: History, episode: Episode, settings: Settings) -> Iterator[str]:
    yield (
        f"Alerting, over {counted(history.windows, 'window')} of {format_duration(settings.window)}, "
        f"one every {format_duration(settings.every)}"
    )
    for test, passed, detail in _tests(history, episode, settings):
        yield f"  {'pass' if passed else 'FAIL'}  {test:<14} {detail}".rstrip()
        if not passed:
            yield f'It does not alert: it fails the test "{test}".'
            return
    yield f"It alerts, in {counted(len(history.incidents), 'incident')}:"
    for records in history.incidents:
        ended = (
            f"resolved {records[-1]['window_end']}"
            if records[-1]["kind"] == "alert.resolved"
            else "still firing"
        )
        yield f"  fired {records[0]['window_end']}, {ended}, named {chain(records[-1]['episode'])}"


def _tests(history: History, episode: Episode, settings: Settings) -> Iterator[tuple[str, bool, str]]:
    """The tests in order. Each is only asked for if those before it passed."""
    if settings.max_length is not None and len(episode) > settings.max_length:
        yield "short enough", False, f"{len(episode)} steps, and max_length is {settings.max_length}"
    detail = f"in {counted(history.frequent, 'window')}; highest probability {history.best_probability:.6f}"
    yield "frequent", history.frequent > 0, detail
    if verdict := history.best_verdict:
        why = "" if history.surprising else f": {_because(verdict, episode)}"
        detail = f"in {history.surprising:,} of those; lowest p-value {_p(verdict.p_value)}{why}"
        yield "surprising", history.surprising > 0, detail
    ignored = is_ignored(episode, settings.ignore)
    yield "not ignored", not ignored, "the ignore setting mutes it" * ignored
    warm_up = format_duration(warm_up_of(settings))
    yield "after warm-up", history.warm > 0, f"in {history.warm:,} of those; warm_up is {warm_up}"
    if history.usual is None:
        yield "not routine", True, ""
        if not history.incidents:
            yield "within limits", False, "the source had too many incidents or surprising episodes at once"
    else:
        detail = f"usually {history.usual:,.1f} a window, and at most {history.highest_count:,.1f}"
        risen = bool(history.incidents)
        yield (
            "not routine",
            risen,
            detail + f"; a routine alerts from {RISE} times its usual count" * (not risen),
        )
