"""`make chaos`: faults of every kind on three real brokers, then the committed records against a replay.

The faults are split into runs of at most 50, on keyless and keyed input in turn, for an early verdict.
"""

import argparse
import math
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from deploy.kafka import Unavailable
from tests.chaos.campaign import run, schedule
from tests.support.kafka_cluster import DEFAULT_TIMES, ThreeBrokers

#: Every partition must be committing again this many seconds after a broker is lost.
LONGEST_OUTAGE = 30


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=300, help="how many, half on keyed input and half not")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-transactions", action="store_true", help="take them out, to see the check fail")
    arguments = parser.parse_args()
    # SIGTERM must unwind too, or a worker that is frozen at that moment would stay for ever.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="pfse-chaos-"))
    print(f"Logs and the brokers' data are in {folder}", flush=True)
    verdicts = []
    with ThreeBrokers(folder, DEFAULT_TIMES) as kafka:
        faults, count = schedule(arguments.seed, arguments.faults), 2 * math.ceil(arguments.faults / 100)
        for number in range(count):
            some = faults[number * len(faults) // count : (number + 1) * len(faults) // count]
            seed, keyed = 100 * arguments.seed + number, number % 2 == 1
            verdicts.append(run(kafka, folder, seed, some, keyed, not arguments.no_transactions))
            print(verdicts[-1], flush=True)
    outages = [seconds for verdict in verdicts for some in verdict.outages.values() for seconds in some]
    if slow := sum(seconds > LONGEST_OUTAGE for seconds in outages):
        print(f"{slow} of {len(outages)} outages lasted over {LONGEST_OUTAGE} s.")
    elif all(verdict.clean for verdict in verdicts):
        print(f"Passed: {arguments.faults} faults.")
        shutil.rmtree(folder)
        return 0
    print("Failed.")
    return 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Unavailable as error:
        sys.exit(f"Error: {error}")
