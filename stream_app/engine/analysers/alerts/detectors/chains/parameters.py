"""The thresholds of the chain detector.

*Evidence* is minus the logarithm of a p-value: 7 is about 1 in 1,000, and 14 about 1 in a million.
"""

from dataclasses import dataclass
from typing import Self

from pfse.arrays import Ints
from pfse.chains import time_scales
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.settings import Settings


@dataclass(frozen=True, slots=True)
class ChainParameters:
    """Those without a default follow from the settings. Lengths of time are in nanoseconds."""

    #: A link with fewer expected hits than this cannot probably have occurred `alert_count` times.
    least_hits: float
    #: The time scales that are tried in every window and in a search of the whole log, and the longest
    #: of the former.
    fast_scales: Ints
    scales: Ints
    longest_fast_gap: int
    #: How long a link must have come without an alert before it counts as usual.
    learning_delay: int
    #: How soon after the warm-up a link of the warm-up must come again, to stay usual.
    confirm_within: int

    #: The evidence that a link needs to be a step of a chain, to be learned, or to keep its incident open.
    link_evidence: float = 7.0
    #: The evidence that a link needs to be grown into a chain and judged.
    promising_evidence: float = 10.0
    #: The evidence against chance that a chain needs. A source with more than `many_types` types has more
    #: pairs that can be lucky, so its chains need more.
    alert_evidence: float = 18.0
    many_types: int = 40
    #: The evidence that a link gets from luck alone, when the best of all gaps, probabilities and runs is
    #: kept.
    luck_evidence: float = 5.5

    #: The evidence against its own past that a chain needs: if it was never seen, if it is a new branch of a
    #: running routine, and if it has only become commoner.
    first_seen_evidence: float = 2.0
    new_branch_evidence: float = 7.0
    commoner_evidence: float = 10.0
    #: A routine counts as running if this many of its events came before the chain did.
    running_events: int = 16

    #: A routine alerts at `rise` times its usual count, and is back to normal below `calm` times.
    rise: float = 2.5
    calm: float = 1.75
    #: A chain that is too slow for one window must occur this many times `alert_count`.
    slow_count: int = 2
    #: A slow chain has stopped when this many occurrences in a row have failed to come.
    missed_occurrences: int = 12

    #: A link needs about this many hits to be learned, and this many in the warm-up to count as part of it.
    fewest_hits: float = 2.5
    warm_up_hits: int = 3
    #: In a day, a link's usual count u can rise to `daily_rise` × u + 1, or fall to `daily_fall` × u.
    daily_rise: float = 1.25
    daily_fall: float = 0.9

    #: A review also searches the events of at least this probability on their own.
    likely: float = 0.75
    #: The quick pass over a window starts from this many times `alert_count` of each type's latest events.
    latest_events: int = 6
    #: Up to `most_strays` first hits are chance, if the gap after them is `stray_gap` times the median.
    most_strays: int = 2
    stray_gap: int = 6

    #: How many links a source remembers, and how many of an incident's are tested to see if it goes on.
    most_links: int = 4096
    followed_links: int = 16
    #: How many chains that open no incident are grown in one search. After the first few, none is grown
    #: from an old link between routines.
    most_grown: int = 300
    always_grown: int = 4

    @classmethod
    def of(cls, settings: Settings) -> Self:
        fast = min(settings.max_span or max(settings.window // 360, 1), settings.window)
        least_hits = 0.7 * settings.alert_count * settings.min_probability
        scales = time_scales(fast, fast), time_scales(fast, max(settings.window // 8, fast))
        config = AlertConfig.of(settings)
        return cls(least_hits, *scales, fast, config.horizon, max(config.horizon, 24 * config.warm_up))
