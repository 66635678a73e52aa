"""Format version 1, as the first release stored it, and its migration to version 2.

The structures here are frozen: they describe bytes that exist, and must not follow the code.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from stream_app.engine.analysers.episodes import EpisodeChanges, SavedEpisodes
from stream_app.engine.analysers.plans.analyser import Published, SavedPlans
from stream_app.engine.analysers.registry import SavedAnalysers
from stream_app.engine.events.buffer import Buffer
from stream_app.engine.events.repeats import fingerprints
from stream_app.engine.source import SavedSource
from stream_app.engine.state.version1_alerts import AlertsV1, migrate_alerts
from stream_app.engine.stored import SavedEngine
from stream_app.engine.time.timeline import Cursor, SavedTimeline
from stream_app.engine.time.watermark import Watermark
from stream_app.model.batch import EARLIEST, Batch, concatenate
from stream_app.model.rows import Rows
from stream_app.settings import Settings

Episode = tuple[str, ...]


class EpisodesV1(msgspec.Struct):
    frequent: list[Episode] = []
    fading: list[tuple[Episode, int]] = []
    gone: list[Episode] = []


class PublishedV1(msgspec.Struct):
    record: dict[str, Any]
    missing_since: int | None = None


class PlansV1(msgspec.Struct):
    published: list[PublishedV1]


class FindingsV1(msgspec.Struct):
    episodes: EpisodesV1
    alerts: AlertsV1
    plans: PlansV1 | None = None


class SightingV1(msgspec.Struct, array_like=True):
    """Events that waited for other partitions: when the last arrived, and their newest times."""

    arrival: int
    newest: int | None
    leaps: list[int]


class ClockV1(msgspec.Struct):
    """`leaps` are the times that had jumped, and `heard` is the arrival time of the last event."""

    newest: int | None = None
    leaps: list[int] = []
    heard: int = EARLIEST
    sightings: list[SightingV1] = []


class FormerV1(msgspec.Struct):
    """What a source was before a jump past `forget_after` that only silence had followed."""

    born: int
    rewinds: int
    alerts: AlertsV1


class ProgressV1(msgspec.Struct):
    mined_to: int | None = None
    born: int = EARLIEST
    last_event: int = EARLIEST
    rewinds: int = 0
    kept_from: int = EARLIEST
    former: FormerV1 | None = None


class SourceV1(msgspec.Struct):
    """`findings` is left out when no window was mined. With `afresh`, earlier findings no longer count."""

    name: str
    clock: ClockV1
    progress: ProgressV1
    findings: FindingsV1 | None = None
    afresh: bool = False


class EntryV1(msgspec.Struct):
    """One commit. `log` has the rows that were taken, and the names of sources evicted between them."""

    log: list[Rows | str]
    sources: list[SourceV1]


def migrate(entries: Iterable[bytes], settings: Settings) -> SavedEngine:
    """The whole state that the encoded `entries` add up to."""
    saved: defaultdict[str, list[SourceV1]] = defaultdict(list)
    batches: list[Batch] = []
    evicted_at: dict[str, int] = {}
    taken = 0
    for entry in (msgspec.msgpack.decode(each, type=EntryV1) for each in entries):
        for change in entry.log:
            if isinstance(change, str):
                saved.pop(change, None)
                evicted_at[change] = taken
            else:
                batches.append(change.batch())
                taken += len(batches[-1])
        for source in entry.sources:
            saved[source.name].append(source)
    rows = concatenate(batches)
    first_row = np.array([evicted_at.get(name, 0) for name in rows.sources], np.int64)
    rows = rows.take(np.arange(len(rows)) >= first_row[rows.source])
    rows_of = dict(rows.by_source())
    sources = [
        part
        for name, parts in saved.items()
        for part in _migrate_source(parts, rows.take(rows_of.get(name, slice(0))), settings)
    ]
    return SavedEngine([], sources, fingerprints(rows, settings).astype("<u8").tobytes())


def _migrate_source(parts: list[SourceV1], rows: Batch, settings: Settings) -> list[SavedSource]:
    name, clock, progress = parts[-1].name, parts[-1].clock, parts[-1].progress
    start = max((at for at, part in enumerate(parts) if part.afresh), default=0)
    findings = [part.findings for part in parts[start:] if part.findings]
    born, revision = progress.born, progress.rewinds
    if (former := progress.former) and findings and not findings[-1].alerts.incidents:
        born, revision, findings[-1].alerts = former.born, former.rewinds + 1, former.alerts
    watermark = _migrate_clock(clock, rows.time.tolist(), settings)
    cursor = Cursor(0, revision, watermark.newest, clock.heard, len(rows), kept_from=progress.kept_from)
    if progress.mined_to is not None:
        cursor.born, cursor.newest, cursor.mined_to = born, progress.last_event, progress.mined_to
    buffer = Buffer(settings)
    buffer.add_batch(rows)
    *earlier, last = _migrate_findings(findings, born, settings) or [{}]
    timeline = SavedTimeline(cursor, watermark, buffer.save(whole=True))
    return [
        *(SavedSource(name, [], each, 0) for each in earlier),
        SavedSource(name, [timeline], last, revision + 1),
    ]


def _migrate_clock(clock: ClockV1, times: list[int], settings: Settings) -> Watermark:
    newest = min(clock.leaps, default=EARLIEST) if clock.newest is None else clock.newest
    unsettled = [
        (each.arrival, time)
        for each in clock.sightings
        for time in (each.newest, *each.leaps)
        if time is not None
    ]
    jumps = {leap for leap in clock.leaps if leap > newest}
    # Events that were held back for their dates count as a jump, so the next correct one moves them out.
    if not unsettled and (latest := max(times, default=EARLIEST)) > newest + settings.window:
        jumps.add(latest)
    heard = clock.heard
    return Watermark(newest, heard, heard, False, sorted(jumps), heard, unsettled=sorted(unsettled))


def _migrate_findings(findings: list[FindingsV1], born: int, settings: Settings) -> list[SavedAnalysers]:
    """Episodes were saved as changes, and the rest whole. `born` is the time of the source's first event."""
    # `oldest` was not kept, so the next window is due at once.
    parts: list[dict[str, object]] = [
        {"episodes": SavedEpisodes({0: EpisodeChanges(e.frequent, e.fading, e.gone, oldest=EARLIEST)})}
        for e in (part.episodes for part in findings)
    ]
    if findings:
        parts[-1]["alerts"] = migrate_alerts(findings[-1].alerts, born, settings)
        if plans := findings[-1].plans:
            parts[-1]["plans"] = SavedPlans({0: [_migrate_plan(each) for each in plans.published]})
    return [{name: msgspec.msgpack.encode(state) for name, state in part.items()} for part in parts]


def _migrate_plan(published: PublishedV1) -> Published:
    figures = dict(published.record)
    _, id_, _, start, end, status = (
        figures.pop(name) for name in ("kind", "id", "source", "window_start", "window_end", "status")
    )
    return Published(figures, id_, (start, end), status == "changed", published.missing_since)
