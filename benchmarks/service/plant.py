"""`pfse serve` on real Kafka with the plant feed, beside Quix Streams and beside release 0.2.0.

Rates are events per CPU second of the whole process, with one mining thread and without its start-up.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.service.peers import count_in_windows, fetch_and_decode
from benchmarks.service.support import PRESENT, fill, in_turn, own_broker, released, serve_seconds
from pfse.synthetic import plant
from stream_app.model.batch import Batch
from tests.support.kafka_site import Site


def _apart(work: Callable[..., float], *arguments: object) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service.plant", description=__doc__)
    parser.add_argument("--sources", type=int, default=12)
    parser.add_argument("--hours", type=int, default=6)
    arguments = parser.parse_args()
    batch = Batch.of(plant.generate(1, arguments.sources, arguments.hours))
    count = len(batch)
    with own_broker() as (broker, folder):
        site = fill(Site(broker, folder), batch)
        serve = partial(serve_seconds, source=site, batch=batch)
        peer, surprising = in_turn(
            partial(_apart, count_in_windows, broker, site.input, count, folder),
            partial(serve, PRESENT, publish="surprising"),
        )
        before, every = in_turn(partial(serve, released(2)), partial(serve, PRESENT))
        bare = fetch_and_decode(broker, site.input, count)
    print(f"{count:,} events of {len(batch.sources)} sources, 4 partitions\n")
    print("| Work | Events a CPU second | Beside | Target |\n| --- | --- | --- | --- |")
    for work, seconds, beside, target in [
        ("Quix Streams, a count in windows", peer, "", ""),
        ("Release 0.2.0, publish all", before, "", ""),
        ("serve, publish all", every, f"{before / every:.2f}× release 0.2.0", "1×"),
        ("serve, publish surprising", surprising, f"{peer / surprising:.1f}× Quix Streams", "2×"),
        ("Bare fetch and decode", bare, "", ""),
    ]:
        print(f"| {work} | {count / seconds:,.0f} | {beside} | {target} |")


if __name__ == "__main__":
    main()
