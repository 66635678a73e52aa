"""Recorded states, and a partition that carries on from one. A recorded state is never recorded again."""

import base64
import json

import numpy as np

from stream_app.engine.engine import Engine
from stream_app.engine.playback import catch_up
from stream_app.engine.state.changelog import Changelog
from stream_app.fleet.stage import FleetStage
from tests.support.engine import as_json, batch_of, ns


def read_sample(path):
    return {key.encode(): base64.b64decode(value) for key, value in json.loads(path.read_text()).items()}


def write_sample(path, stored):
    with path.open("x") as file:
        json.dump({key.decode(): base64.b64encode(value).decode() for key, value in stored}, file, indent=1)


class Partition:
    """Both stages, restored from `stored`. `summaries` are all that have passed between them since."""

    def __init__(self, settings, stored):
        self.engine = Engine(settings)
        self.changelog = Changelog.restore(self.engine, stored)
        self.fleet = FleetStage(self.engine.config, self.changelog.stages.get("fleet", ()))
        self.summaries = []

    def play(self, events, start, stop, period=60, sent=lambda event: event[2]):
        """The records of the events that are sent in [start, stop), which arrive once a period."""
        records = []
        for now in range(start + period, stop + 1, period):
            batch = batch_of([event for event in events if now - period <= sent(event) < now])
            step = catch_up(
                self.engine, self.engine.step(batch, np.full(len(batch), ns(now)), ns(now)), ns(now)
            )
            self.summaries += step.summaries
            records += step.records + self.fleet.step(step.summaries, ns(now))
        return as_json(records)

    def commit(self, position):
        return self.changelog.commit(position, {"fleet": self.fleet.save})
