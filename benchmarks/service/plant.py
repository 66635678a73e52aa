"""`pfse serve` on real Kafka with the plant feed, beside a Faust agent and beside the first release.

Rates are events per CPU second of the whole process, with one mining thread and without its start-up.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.headlines import headline
from benchmarks.service.peers import count_with_agent, fetch_and_decode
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
        agent, surprising = in_turn(
            partial(_apart, count_with_agent, broker, site.input, count, folder),
            partial(serve, PRESENT, publish="surprising"),
        )
        first, every = in_turn(partial(serve, released()), partial(serve, PRESENT))
        bare = fetch_and_decode(broker, site.input, count)
    headline("serve, surprising, against a Faust agent that only counts", agent / surprising)
    headline("serve, all, against release 0.1.0", first / every)
    print(f"{count:,} events of {len(batch.sources)} sources, 4 partitions\n")
    print("| Work | Events a CPU second | Beside | Target |\n| --- | --- | --- | --- |")
    for work, seconds, beside, target in [
        ("A Faust agent that only counts", agent, "", ""),
        ("Release 0.1.0", first, "", ""),
        ("serve, publish all", every, f"{first / every:.2f}× release 0.1.0", "1×"),
        ("serve, publish surprising", surprising, f"{agent / surprising:.1f}× the agent", "5×"),
        ("Bare fetch and decode", bare, "", ""),
    ]:
        print(f"| {work} | {count / seconds:,.0f} | {beside} | {target} |")


if __name__ == "__main__":
    main()
