"""What is stored of a problem, apart from its sources."""

from itertools import pairwise

import msgspec

from pfse.steps import Pair, Steps
from stream_app.model.findings import Finding
from stream_app.model.problems import TrendPoint
from stream_app.model.records import ProblemClosed, ProblemOpened, ProblemUpdated

_MOST_POINTS, _MOST_SPELLS = 120, 100


class WatchedPair(msgspec.Struct, array_like=True, gc=False):
    """A pair that is an anomaly in the fleet, the chain that it has grown into, and its usual spread."""

    pair: Pair
    form: Steps
    usual: float


class ShownSource(msgspec.Struct, array_like=True, gc=False):
    """The source whose evidence is shown. `text` is the summary of its incident, if it has one."""

    source: str
    finding: Finding
    text: str = ""


class ProblemState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Times are the fleet's, except `cleared_arrival`, and `first` and `last`, which are the events' dates.

    `time` is that of its latest change. `name` is the fullest form that has been frequent, and `whole` the
    fullest that any source has seen. `cleared` is when its last source was clear, and `cause` why. It is None
    while any is active. `closes` is when it closes or has closed. `record` is the newest that was published,
    and `revision` counts them. `due` is when it must next be reviewed.
    """

    id: str
    fleet: str
    started: int
    time: int
    reason: str
    name: Steps
    whole: Steps
    example: ShownSource
    first: int
    last: int
    peak: TrendPoint
    forms: list[Steps] = []
    watches: list[WatchedPair] = []
    trend: list[TrendPoint] = []
    previous: str | None = None
    p_value: float | None = None
    cleared: int | None = None
    cleared_arrival: int = 0
    cause: str = "stopped"
    record: ProblemOpened | ProblemUpdated | ProblemClosed | None = None
    revision: int = 0
    last_joined: int = 0
    due: int | None = None
    paging: bool = False
    closes: int | None = None
    #: For a fault that comes and goes, `pause` is its longest pause and `returned` is when it last came back.
    #: `daily` says that its last two spells began about a day apart.
    pause: int = 0
    returned: int = 0
    daily: bool = False
    #: Whether its `reason` is that a routine has broken.
    broken_routine: bool = False
    #: The rank of the finding that gave it its `reason`, and whether it has been a fault of whole sources.
    rank: int = 0
    whole_source: bool = False
    #: What its figures count, if that is not its `name`. For a flood it is one type, or none for all events.
    counted: Steps | None = None
    #: Its name and its reason when it opened.
    opened_as: tuple[Steps, str] | None = None
    #: The stretches of time in which it has occurred on some source, in order.
    spells: list[tuple[int, int]] = []

    @property
    def chain(self) -> Steps:
        """The chain that its figures are of."""
        return self.name if self.counted is None else self.counted

    def add_spell(self, first: int, last: int, gap: int) -> None:
        """Add a stretch of time, and join it with those within `gap`. Of too many, the closest two join."""
        near = [each for each in self.spells if each[0] - gap <= last and first <= each[1] + gap]
        times = [first, last, *(time for each in near for time in each)]
        self.spells = sorted([*(each for each in self.spells if each not in near), (min(times), max(times))])
        self.first, self.last = min(self.first, first), max(self.last, last)
        if len(self.spells) > _MOST_SPELLS:
            earlier, later = min(pairwise(self.spells), key=lambda pair: pair[1][0] - pair[0][1])
            self.add_spell(earlier[0], later[1], 0)

    def add_point(self, point: TrendPoint, period: int) -> None:
        """Keep one point of the trend for each period. When there are too many, thin out the older half."""
        while self.trend and self.trend[-1].time // period >= point.time // period:
            self.trend.pop()
        self.trend.append(point)
        if len(self.trend) > _MOST_POINTS:
            half = _MOST_POINTS // 2
            pairs = zip(self.trend[:half:2], self.trend[1:half:2], strict=True)
            self.trend[:half] = [max(pair, key=lambda each: each.count) for pair in pairs]
