"""Counts chains straight from the input, in plain Python, to check the figures that people read."""

import html
import json
import math
import re
from bisect import bisect_left
from collections import defaultdict
from itertools import product

import pytest
from msgspec.structs import replace

from stream_app.cli.backtest import report
from stream_app.cli.loading import load
from stream_app.model.records import ProblemClosed, decode_record, nanoseconds, timestamp
from stream_app.model.text import chain_text
from stream_app.settings import Settings
from tests.support.cli import pfse

STOPS = ("no_events", "stopped_routine")
_SIZES = r"(once|[\d,]+)(?: times)? over .*?at its peak (?:about |at least )?(once|[\d,]+)"


class Input:
    """`moments[source][time][type]` has the probability of each row."""

    def __init__(self, batch):
        self.moments = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        columns = (each.tolist() for each in (batch.source, batch.type, batch.time, batch.probability))
        for source, name, time, probability in zip(*columns, strict=True):
            self.moments[batch.sources[source]][nanoseconds(timestamp(time))][batch.types[name]].append(
                probability
            )
        self.times = {source: sorted(each) for source, each in self.moments.items()}

    def between(self, source, start, end):
        times = self.times[source]
        return [
            (t, self.moments[source][t]) for t in times[bisect_left(times, start) : bisect_left(times, end)]
        ]

    def has(self, source, time, types=()):
        moment = self.moments[source].get(time)
        return bool(moment) and set(types) <= moment.keys()

    def rows(self, source, types, start, end):
        """The expected number of rows of these types, or with none of all."""
        moments = self.between(source, start, end)
        return sum(sum(each) for _, m in moments for name, each in m.items() if name in types or not types)

    def count(self, source, steps, span, start, end):
        """The expected number of occurrences that do not overlap.

        A state has, for each step but the last, the latest start of an occurrence that has reached it.
        """
        distinct, count, states = list(dict.fromkeys(steps)), 0.0, {(None,) * (len(steps) - 1): 1.0}
        for time, moment in self.between(source, start, end):
            chances = {s: math.prod(max(moment[n]) for n in s) for s in distinct if moment.keys() >= set(s)}
            following = defaultdict(float)
            for real, (state, weight) in product(product((1, 0), repeat=len(chances)), states.items()):
                weight *= math.prod(p if r else 1 - p for p, r in zip(chances.values(), real, strict=True))
                here = {step for step, r in zip(chances, real, strict=True) if r}
                starts = [time, *(None if s is None or time - s > span else s for s in state)]
                if steps[-1] in here and starts[-1] is not None:
                    count, after = count + weight, (None,) * len(state)
                else:
                    moved = (steps[n] in here and starts[n] is not None for n in range(len(state)))
                    after = tuple(starts[n + (not m)] for n, m in enumerate(moved))
                if weight > 1e-13:
                    following[after] += weight
            states = following
        return count


class Recount:
    """Checks the records of problems against an `Input`."""

    def __init__(self, batch, settings):
        self.input, self.settings, self.window = Input(batch), settings, settings.window
        self.checked, self._record = defaultdict(int), None

    def count(self, record, each, start, end):
        """What one of a record's `counts` should say for that time. For a flood it is the number of rows."""
        if not each.episode or (record.reason == "flood" and len(each.episode) == 1):
            return self.input.rows(each.source, each.episode, start, end)
        span = math.inf if each.max_span is None else round(each.max_span * 1e9)
        return self.input.count(each.source, each.steps, span, start, end)

    def agree(self, what, shown, true, at_least=False):
        self.checked[what] += 1
        is_right = shown == pytest.approx(true, rel=0.002, abs=1e-6) or (at_least and shown < true)
        assert is_right, f"{what}: {shown} is shown, and {true} is true, in {self._record}"

    def check(self, record):
        self._record = record
        self._check_evidence(record)
        if record.reason in STOPS:
            self._check_stop(record)
            return
        for each in record.counts:
            self._check_source(record, each)
        first, last = nanoseconds(record.first_occurrence), nanoseconds(record.last_occurrence)
        assert record.source_count > 20 or all(
            any(self.input.has(source, time) for source in record.sources) for time in (first, last)
        )
        if self._can_add_up(record):
            self._check_sums(record)

    def _check_evidence(self, record):
        for events in record.occurrences:
            assert record.reason in STOPS or tuple(each.type for each in events) == record.episode
            for each in events:
                assert (
                    each.probability
                    in self.input.moments[record.example_source][nanoseconds(each.time)][each.type]
                )
                self.checked["event"] += 1

    def _check_stop(self, record):
        assert record.expected_count == 0
        assert any(self.input.has(source, nanoseconds(record.first_occurrence)) for source in record.sources)
        if record.reason == "no_events" and record.source_count == 1 and record.kind == "problem.opened":
            times = map(nanoseconds, (record.first_occurrence, record.last_occurrence))
            assert len(self.input.between(record.sources[0], *times)) == 1
            self.checked["stop"] += 1

    def _check_source(self, record, each):
        if self.settings.plan_field and each.at_least:
            return
        start, end = nanoseconds(each.counted_from), nanoseconds(each.counted_to)
        self.agree(
            "source total",
            each.total_count,
            self.count(record, each, start, self._end(record, each)),
            each.at_least,
        )
        if each.expected_count is not None:
            true = self.count(record, each, end - self.window, end)
            self.agree("source count", each.expected_count, true, each.at_least)
        if each.total_count >= 0.5 and each.episode:
            assert self.input.has(each.source, nanoseconds(each.first_occurrence), each.steps[0])
            assert self.input.has(each.source, nanoseconds(each.last_occurrence), each.steps[-1])

    def _check_sums(self, record):
        """The figures of the whole problem are those of its chain, whatever form each source has counted."""
        end, at_least = nanoseconds(record.window_end), record.at_least
        active = [each for each in record.counts if each.expected_count is not None]
        # A routine is counted only at reviews, so its count may be of an earlier window than the record's.
        if record.reason != "unlike_siblings" or all(each.counted_to == record.window_end for each in active):
            true = self._over_sources(record, end - self.window, end, {each.source for each in active})
            self.agree("count", record.expected_count, true, "expected_count" in at_least)
        true = self._over_sources(record, *self._extent(record))
        self.agree("total", record.total_count, true, at_least=True)
        if "total_count" not in at_least:
            first, own = nanoseconds(record.first_occurrence), self._chains(record)
            least = sum(self.count(record, each, first, self._end(record, each)) for each in own)
            self.agree("nothing since the first is left out", least, record.total_count, at_least=True)
        if isinstance(record, ProblemClosed):
            self.check_peak(record, record.peak_count, nanoseconds(record.peak_time))

    def check_peak(self, record, peak, time):
        if not self._can_add_up(record):
            return
        at_least, (since, until) = "peak_count" in record.at_least, self._extent(record)
        true = self._over_sources(record, time - self.window, time)
        self.agree("peak", peak, true, at_least)
        if record.source_count == 1 and not at_least:
            chain, every = self._chains(record)[0], self.settings.every
            moments = self.input.between(record.sources[0], since, until)
            last_step = set(chain.steps[-1] if chain.episode else ())
            ends = {(at // every + 1) * every for at, moment in moments if last_step <= moment.keys()}
            highest = max(self._over_sources(record, max(end - self.window, since), end) for end in ends)
            self.agree("no window is higher", highest, peak, at_least=True)

    def _can_add_up(self, record):
        """A record lists at most 20 sources, and the moves within plans are not recounted here."""
        return record.source_count <= 20 and not (self.settings.plan_field and record.at_least)

    def _end(self, record, each):
        """The time up to which a total counts."""
        is_flood = record.reason == "flood" and len(each.episode) < 2
        return nanoseconds(each.last_occurrence) + 1 if is_flood else nanoseconds(each.counted_to)

    def _extent(self, record):
        starts, ends = zip(*((each.counted_from, each.counted_to) for each in record.counts), strict=True)
        return min(map(nanoseconds, starts)), max(map(nanoseconds, ends))

    def _over_sources(self, record, start, end, only=None):
        own = self._chains(record)
        spans = {each.source: each.max_span for each in own}
        longest = None if None in spans.values() else max(each.max_span or 0 for each in record.counts)
        sources = record.sources if only is None else only
        counts = (replace(own[0], source=source, max_span=spans.get(source, longest)) for source in sources)
        return sum(self.count(record, each, start, end) for each in counts)

    def _chains(self, record):
        if record.reason == "flood":
            return [each for each in record.counts if each.episode in ((), record.episode[:1])]
        same = [each for each in record.counts if each.steps == record.steps]
        return same or [
            replace(record.counts[0], episode=record.episode, together=record.together, max_span=None)
        ]


def recounted(file, folder, monkeypatch, config):
    """Replay a file with a report, and check the figures of both. Returns the records and the `Recount`."""
    shown, path, settings = {}, folder / "report.html", Settings.of(config)
    (folder / "config.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in config.items())
    )

    def render(name, backtest, *more, original=report.render):
        shown["backtest"] = backtest
        return original(name, backtest, *more)

    monkeypatch.setattr(report, "render", render)
    only = ("--only", "problems", "--only", "alerts")
    result = pfse("replay", file, "--config", folder / "config.toml", "--report", path, *only)
    assert result.exit_code == 0, result.stderr
    records = [decode_record(line.encode()) for line in result.stdout.split("\n") if line]
    batch = load([file], settings).batch
    recount = Recount(batch, settings)
    for record in (each for each in records if each.topic == "problems"):
        recount.check(record)
    _check_report(path.read_text(), shown["backtest"], batch, recount)
    return records, recount


def _check_report(page, backtest, batch, recount):
    def text(markup):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())

    def clock(time):
        return (time if isinstance(time, str) else timestamp(time))[:19].replace("T", " ")

    head, *cards = map(text, page.partition("</style>")[2].split('<details class="card story'))
    assert f"from {clock(batch.time.min())} to {clock(batch.time.max())}" in head
    assert (
        f"Events {len(batch):,} " in head
        and f"Sources {len(batch.sources):,} with {len(batch.types):,} " in head
    )
    for card, story in zip(cards, backtest.worst_problems(), strict=True):
        now = story.newest
        recount.check(now)
        assert f"From {clock(now.first_occurrence)}" in card
        if now.reason not in STOPS:
            size, peak = (
                float(n.replace(",", "").replace("once", "1")) for n in re.search(_SIZES, card).groups()
            )
            assert abs(size - now.total_count) < 1 and abs(peak - story.peak.count) < 1
            assert f"to {clock(now.last_occurrence)}" in card and f"to {clock(story.peak.time)}." in card
            recount.check_peak(now, story.peak.count, story.peak.time)
            for time in (time for spell in story.spells for time in spell if now.source_count <= 20):
                assert any(recount.input.has(source, nanoseconds(timestamp(time))) for source in now.sources)
    totals = defaultdict(float)
    for source, view in backtest.views.items():
        for tally in (each.tally for each in view.routines):
            true = recount.input.count(source, tally.steps, tally.max_span, tally.since, tally.until)
            recount.agree("routine", tally.total, true)
            totals[chain_text(tally.steps)] += tally.total
    rows = re.findall(
        r'<tr><td>([^<]*)</td><td class="number" data-label="Times">([^<]*)',
        page.partition('id="routines"')[2],
    )
    assert len(rows) == min(len(totals), 30)
    assert all(
        abs(float(shown.replace(",", "")) - totals[html.unescape(name)]) < 0.06 for name, shown in rows
    )
