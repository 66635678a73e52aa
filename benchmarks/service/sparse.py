"""`pfse serve` on real Kafka, at default settings, for sources that send an event each two minutes.

The first release takes minutes for 10,000 sources. Its rate is that for 1,000, unless --full is given.
"""

import argparse
from functools import partial
from statistics import fmean

from benchmarks.service.support import (
    PRESENT,
    fill,
    in_turn,
    noise,
    own_broker,
    released,
    serve_seconds,
    starter,
)
from stream_app.model.batch import concatenate
from tests.support.kafka_site import Site


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service.sparse", description=__doc__)
    parser.add_argument("--full", action="store_true", help="run the first release on 10,000 sources")
    parser.add_argument("--hours", type=float, default=2)
    arguments = parser.parse_args()
    feeds = [noise(sources, types=40, rate=1 / 120, hours=arguments.hours) for sources in (1_000, 10_000)]
    # Each run then loads all the kernels whose loading is taken off as start-up.
    batches = [concatenate([starter(), feed]) for feed in feeds]
    with own_broker() as (broker, folder):
        small, large = (
            partial(serve_seconds, source=fill(Site(broker, folder), b), batch=b) for b in batches
        )
        seconds = in_turn(
            partial(large if arguments.full else small, released()),
            # One such run is so short that the start-up's own variation would decide the figure.
            lambda: fmean(small(PRESENT) for _ in range(5)),
            partial(large, PRESENT),
        )
    first, few, many = (
        len(b) / each for b, each in zip([batches[arguments.full], *batches], seconds, strict=True)
    )
    print("| Work | Events a CPU second | Beside | Target |\n| --- | --- | --- | --- |")
    print(f"| Release 0.1.0, {len(feeds[arguments.full].sources):,} sources | {first:,.0f} | | |")
    print(f"| 1,000 sources | {few:,.0f} | {few / first:.1f}× release 0.1.0 | |")
    print(f"| 10,000 sources | {many:,.0f} | {many / first:.1f}× release 0.1.0 | 5× |")
    print(f"| | | {10 * few / many:.1f}× the cost of 1,000 | at most 12× |")


if __name__ == "__main__":
    main()
