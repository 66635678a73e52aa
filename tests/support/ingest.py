"""Writes input to files, and gives batches as plain rows, to compare."""

import csv
import json

from stream_app.ingest.files import read_events
from stream_app.settings import Settings

#: 2026-03-01T08:00:00Z in nanoseconds.
EIGHT = 1_772_352_000 * 10**9


def rows(batch):
    """(source, type, time, probability) of each event."""
    sources = [batch.sources[code] for code in batch.source]
    types = [batch.types[code] for code in batch.type]
    return list(zip(sources, types, batch.time.tolist(), batch.probability.tolist(), strict=True))


def loader(folder):
    """A function that writes some content to a file in `folder`, and reads it with some settings."""

    def load(content, name="events", **options):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_events(path, Settings(**options))

    return load


def as_json_lines(table):
    """The rows of a table with commas, as JSON objects without the empty cells."""
    events = csv.DictReader(table.splitlines())
    return "".join(json.dumps({key: cell for key, cell in row.items() if cell}) + "\n" for row in events)
