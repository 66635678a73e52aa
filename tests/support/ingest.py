"""Batches as plain rows, to compare."""

#: 2026-03-01T08:00:00Z in nanoseconds.
EIGHT = 1_772_352_000 * 10**9


def rows(batch):
    """(source, type, time, probability) of each event."""
    sources = [batch.sources[code] for code in batch.source]
    types = [batch.types[code] for code in batch.type]
    return list(zip(sources, types, batch.time.tolist(), batch.probability.tolist(), strict=True))
