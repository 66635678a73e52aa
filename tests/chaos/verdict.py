"""Compares what a `read_committed` consumer sees with what it should."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from tests.support.kafka_site import alike, by_source


@dataclass
class Verdict:
    """`foreign` records are ones that the replay does not have, or has with other content.

    `wrong` has a sentence for each thing that is wrong with problems, accepted chains or the mixers.
    `checked` counts the mixers' records, which no replay has.
    """

    title: str
    compared: Counter = field(default_factory=Counter)
    checked: Counter = field(default_factory=Counter)
    lost: int = 0
    repeated: int = 0
    reordered: int = 0
    foreign: int = 0
    wrong: list = field(default_factory=list)
    outages: dict = field(default_factory=lambda: defaultdict(list))

    @property
    def clean(self):
        findings = self.lost, self.repeated, self.reordered, self.foreign, self.wrong
        return bool(self.compared) and not any(findings)

    def __str__(self):
        kinds, checked = (
            ", ".join(f"{count:,} {kind}" for kind, count in sorted(each.items()))
            for each in (self.compared, self.checked)
        )
        outages = "".join(
            f"\n  All partitions committed {median(seconds):.0f} s after a broker was {how} (median of "
            f"{len(seconds)}; longest {max(seconds):.0f} s)"
            for how, seconds in sorted(self.outages.items())
        )
        return (
            f"{self.title}: {self.lost} lost, {self.repeated} repeated, {self.reordered} reordered and "
            f"{self.foreign} foreign among {self.compared.total():,} records ({kinds})"
            f"\n  Checked under changing settings: {self.checked.total():,} records ({checked}){outages}"
        ) + "".join(f"\n  Wrong: {sentence}" for sentence in self.wrong)

    def compare(self, expected, published):
        """Each source's records, in order."""
        self.compared.update(record["kind"] for record in expected)
        expected, published = by_source(expected), by_source(published)
        for key in expected.keys() | published.keys():
            wanted = {record["id"]: record for record in expected.get(key, ())}
            found = published.get(key, [])
            ids = list(dict.fromkeys(record["id"] for record in found))
            self.lost += len(wanted.keys() - set(ids))
            self.repeated += len(found) - len(ids)
            self.foreign += sum(not alike(record, wanted.get(record["id"])) for record in found)
            rank = {id_: place for place, id_ in enumerate(wanted)}
            places = [rank[id_] for id_ in ids if id_ in rank]
            self.reordered += sum(later < earlier for earlier, later in pairwise(places))

    def compare_dead_letters(self, bad, published):
        """`bad` has the partition and offset of each bad record in the input."""
        self.compared["event.rejected"] += len(bad)
        origins = Counter((record["origin"]["partition"], record["origin"]["offset"]) for record in published)
        self.lost += len(bad - origins.keys())
        self.repeated += origins.total() - len(origins)
        self.foreign += len(origins.keys() - bad)
