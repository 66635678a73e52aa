"""Small feeds for tests on the broker, and what a replay makes of them. Times are in seconds."""

import json
from datetime import datetime

from tests.support.cli import json_lines, pfse
from tests.support.kafka_site import alike, by_source, flags

#: 2026-03-01T00:00:00Z.
START = 1_772_323_200

#: Short windows, in which A → B is frequent after five occurrences.
SMALL = {"window": "5m", "every": "1m", "min_count": 5, "max_span": "3s", "threads": 1}


def event(source, type_, time, **more):
    return {"source": source, "type": type_, "time": time, "probability": 1, **more}


def chain(source, start, stop, types="AB", period=10):
    """The types in order, a second apart, once a period."""
    return [
        event(source, type_, begin + step)
        for begin in range(start, stop, period)
        for step, type_ in enumerate(types)
    ]


def in_order(*feeds):
    return sorted((each for feed in feeds for each in feed), key=lambda each: each["time"])


def message(each, **more):
    """The arguments that produce an event, keyed by its source unless `more` says otherwise."""
    return {"key": each["source"].encode(), "value": json.dumps(each).encode(), **more}


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def replay(site, events, **settings):
    file = site.folder / "replayed.jsonl"
    file.write_text("".join(f"{json.dumps(each)}\n" for each in events))
    return json_lines(pfse("replay", file, *flags(settings)).stdout)


def assert_publishes(site, worker, expected, last_ends):
    """Wait until the service has mined each source up to its time in `last_ends`, and compare that far."""

    def early(records):
        of_sources = (r for r in records if "window_end" in r and "source" in r)
        return [r for r in of_sources if seconds(r["window_end"]) <= last_ends[r["source"]]]

    def newest(records):
        return {r["source"]: r["window_end"] for r in early(records) if r["kind"] == "window.mined"}

    assert newest(expected).keys() == last_ends.keys()
    worker.until(lambda: newest(site.records("metrics")) == newest(expected), "the last windows")
    published, wanted = by_source(early(site.records())), by_source(early(expected))
    assert alike(published, wanted) or published == wanted
