"""What must hold for problems and accepted chains, whatever faults strike the service.

Problems cannot be compared with a replay's record by record. Partitions move at different speeds, so another
source may open a problem, and it may be updated at other moments. Each check yields what it finds wrong.
"""

import re
from collections import Counter, defaultdict

from tests.support.kafka_feed import seconds

#: Sources notice one fault within this many seconds of each other.
_SOON = 15 * 60


def lives(records, key):
    """The records of each problem or incident, in order."""
    found = defaultdict(list)
    for record in records:
        if key in record:
            found[record[key]].append(record)
    return found


def kinds(life):
    return " ".join(record["kind"].partition(".")[2] for record in life)


def check_problems(replayed, published, last_end, accepted):
    """Each problem of the replay is published once, with the same sources and end, and there is no other."""
    expected, found = lives(replayed, "problem"), lives(published, "problem")
    for id_, count in Counter(record["id"] for life in found.values() for record in life).items():
        if count > 1:
            yield f"record {id_} was published {count} times"
    for key, life in found.items():
        if not re.fullmatch("opened( updated)*( closed)?", kinds(life)):
            yield f"problem {key} went {kinds(life)}"
        if life[0]["window_end"] <= last_end and not any(_same(life, other) for other in expected.values()):
            yield f"the replay has no problem like {life[0]}"
    for wanted in (life for life in expected.values() if life[0]["window_end"] <= last_end):
        twins = [life for life in found.values() if _same(life, wanted)]
        is_over = "cause" in wanted[-1] and wanted[-1]["window_end"] <= last_end
        if len(twins) != 1:
            yield f"{len(twins)} problems were published for {wanted[0]}"
        elif is_over and twins[0][0]["problem"] not in accepted and _ending(twins[0]) != _ending(wanted):
            yield f"{twins[0][-1]} should have ended as {wanted[-1]}"


def _same(life, other):
    types, other_types = ({name for record in each for name in record["episode"]} for each in (life, other))
    apart = abs(seconds(life[0]["started"]) - seconds(other[0]["started"]))
    return apart <= _SOON and (len(types & other_types) >= 2 or types == other_types)


def _ending(life):
    return life[-1].get("cause"), sorted(life[-1]["sources"]), life[-1]["episode"]


def check_statuses(published, statuses):
    """The status topic, which the metrics come from, has each problem's newest record, and pages if open."""
    for key, life in lives(published, "problem").items():
        status, is_open = statuses.get(key), life[-1]["kind"] != "problem.closed"
        if status is None and not is_open:
            continue  # Only so many closed problems are remembered.
        if status is None or status["record"] != life[-1] or status["paging"] != is_open:
            yield f"the status of problem {key} is {status}, after {life[-1]}"
    members = Counter(each["incident"] for status in statuses.values() for each in status["sources"])
    for incident, count in members.items():
        if incident and count > 1:
            yield f"incident {incident} belongs to {count} problems"


def check_accepted(published, accepted):
    """An accepted problem closes, its incidents resolve, and its chain goes on without alerting again."""
    problems, incidents = lives(published, "problem"), lives(published, "incident").values()
    for key, chain in accepted.items():
        if problems[key][-1].get("cause") != "accepted":
            yield f"problem {key} was accepted, and its last record is {problems[key][-1]}"
        own = [life for life in incidents if life[0]["episode"] == chain]
        if len({life[0]["source"] for life in own}) < len(own):
            yield f"{chain} fired again after it was accepted"
        for life in own:
            if (kinds(life), life[-1].get("cause")) != ("firing resolved", "accepted"):
                yield f"{chain} was accepted, and went {kinds(life)} on {life[0]['source']}"
