"""The incidents and forecasts of the whole deployment, as its published records tell them.

Each worker reads those topics from their start, so it knows what the others hold and what happened before
its own start, as far back as the topics' retention.
"""

from collections.abc import Iterable
from typing import TypeVar

from stream_app.model.records import AlertRecord, AlertResolved, ForecastClosed, ForecastRaised, Record

R = TypeVar("R", bound=Record)

#: Past these numbers, the oldest are forgotten.
MOST_OPEN, MOST_ENDED = 20_000, 200


class Deployment:
    """Each dict has the newest record for an id, oldest first. `known` says that all has been read."""

    def __init__(self) -> None:
        self.known = False
        self.firing: dict[str, AlertRecord] = {}
        self.resolved: dict[str, AlertResolved] = {}
        self.raised: dict[str, ForecastRaised] = {}
        self.closed: dict[str, ForecastClosed] = {}

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, AlertResolved):
                self.firing.pop(record.incident, None)
                _keep(self.resolved, record.incident, record, MOST_ENDED)
            elif isinstance(record, AlertRecord):
                self.resolved.pop(record.incident, None)
                _keep(self.firing, record.incident, record, MOST_OPEN)
            elif isinstance(record, ForecastClosed):
                self.raised.pop(record.forecast, None)
                _keep(self.closed, record.forecast, record, MOST_ENDED)
            elif isinstance(record, ForecastRaised):
                _keep(self.raised, record.forecast, record, MOST_OPEN)


def _keep(records: dict[str, R], key: str, record: R, most: int) -> None:
    records[key] = record
    if len(records) > most:
        del records[next(iter(records))]
