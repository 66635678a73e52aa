"""The library's speed beside its peer, a plain decoder and itself: `python -m benchmarks.mining`.

Times are the least CPU time of a few runs with kernels compiled, except that threads are timed on the clock.
The first rows need `zipf_100k.csv` in PFSE_TEST_DATA, and the `peer` extra for Desbordante.
"""

import json
import os
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import pfse
from pfse.episodes.core.memo import MEMO
from pfse.episodes.mining import measure, search
from pfse.episodes.sliding import SlidingMiner
from pfse.synthetic import plant
from pfse.synthetic.feed import SECOND, START
from stream_app.settings.mining import MiningSettings

MINUTE = 60 * SECOND
DEFAULTS = MiningSettings()
WINDOW_QUERY = DEFAULTS.query(DEFAULTS.window_budget)


def timed(work, runs=5, clock=time.process_time):
    """The least time of `runs` runs, none of which profits from another's remembered segments."""
    best = float("inf")
    for _ in range(runs):
        MEMO[:] = 0
        start = clock()
        result = work()
        best = min(best, clock() - start)
    return best, result


def row(work, figure, target=""):
    print(f"| {work} | {figure} | {target} |", flush=True)


def zipf(size, least=0.0):
    """One event a tick, of 100 Zipf types, with probabilities uniform from `least` to 1."""
    random, weights = np.random.default_rng(0), 1 / np.arange(1, 101)
    types = random.choice(100, size, p=weights / weights.sum())
    return pfse.Events(types, np.arange(size), random.uniform(least, 1, size))


def mine(events, count, threads=1):
    return pfse.mine(events, min_count=count, max_span=9, max_length=None, threads=threads)


def beside_the_peer():
    try:
        import desbordante

        file = Path(os.environ["PFSE_TEST_DATA"]) / "zipf_100k.csv"
    except (ImportError, KeyError):
        row("Beside Desbordante", "not run: needs the `peer` extra and PFSE_TEST_DATA")
        return
    types, times = np.loadtxt(file, int, delimiter=",", skiprows=1).T

    def peer(count, runs):
        miner = desbordante.fem.AFEM()
        miner.load_data(sequence=[({int(kind)}, int(tick)) for kind, tick in zip(types, times, strict=True)])
        return timed(lambda: miner.execute(minsup=count, window_size=10, threads=1), runs)[0]

    theirs = {100: peer(100, 3), 15: peer(15, 1)}
    uncertain = np.random.default_rng(0).uniform(0.5, 1, len(types))
    for count, probabilities, target in ((100, None, 10), (15, None, 10), (100, uncertain, 4)):
        ours, result = timed(partial(mine, pfse.Events(types, times, probabilities), count))
        assert not any(found.probability_error for found in result)
        kind = "certain" if probabilities is None else "uncertain"
        row(
            f"Zipf, {kind}, `min_count` {count}: {len(result):,} episodes",
            f"{ours * 1e3:.0f} ms, Desbordante {theirs[count] * 1e3:,.0f} ms: {theirs[count] / ours:.1f}×",
            f"{target}×",
        )


def beside_a_decoder():
    event = {
        "source": "pump-7",
        "type": "vibration_high",
        "time": "2026-03-01T08:00:00.250Z",
        "probability": 0.83,
    }
    lines = [json.dumps(event)] * 50_000

    def decode():
        for line in lines:
            json.loads(line)

    ours, result = timed(partial(mine, zipf(10_000), 15))
    theirs, _ = timed(decode)
    row(
        f"10,000 events, `min_count` 15: {len(result)} episodes",
        f"{ours * 1e3:.1f} ms, `json.loads` of 50,000 events {theirs * 1e3:.0f} ms: {theirs / ours:.1f}×",
        "1×",
    )


def peak_memory(work):
    """The most that `work` allocates at once, on a thread that has no workspace yet."""
    tracemalloc.start()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ten_times_the_events():
    for size in (10_000, 100_000):
        small, large = (partial(mine, zipf(events), events * 15 // 10_000) for events in (size, 10 * size))
        (before, few), (after, many) = timed(small, 3), timed(large, 3)
        row(
            f"{size:,} to {10 * size:,} events, `min_count` scaled: {len(few)} to {len(many)} episodes",
            f"{many.work / few.work:.1f}× the counted work, "
            f"{after / before:.1f}× the time, {peak_memory(large) / peak_memory(small):.1f}× the memory",
            "at most 12×",
        )


def two_threads():
    events = zipf(300_000, 0.5)
    # In turns, so that a busy moment does not fall on one alone.
    runs = [timed(partial(mine, events, 300, n), 1, time.perf_counter) for n in (1, 2) * 7]
    (one, first), (two, second) = (min(runs[n::2], key=lambda run: run[0]) for n in (0, 1))
    assert [(f.episode, f.probability) for f in first] == [(f.episode, f.probability) for f in second]
    row(
        "300,000 events on two threads, identical output",
        f"{one * 1e3:.0f} to {two * 1e3:.0f} ms: {one / two:.2f}×",
        "1.6×",
    )


def follow(events, every, reuse, query=WINDOW_QUERY):
    """For each window of the second to fourth hour: the CPU time to update and to measure what is new."""
    miner, seen, costs, cut = SlidingMiner(query), set(), [], 0
    for end in range(START + 60 * MINUTE, START + 240 * MINUTE + 1, every):
        part = slice(*np.searchsorted(events.times, [end - 60 * MINUTE, end]))
        window = pfse.Events.from_columns(
            events.names, events.codes[part], events.times[part], events.probabilities[part]
        )
        start = time.process_time()
        slide = miner.update(window, end - every if reuse else None)
        measure(window, [episode for episode in slide.entered if episode not in seen], query)
        costs.append(time.process_time() - start)
        seen.update(slide.entered)
        cut += slide.complete_to_length is not None
    return costs[1:], cut, miner.nbytes / len(window)


def plant_sources():
    feed = plant.generate(1, sources=4, hours=4, faults=False)
    return [
        pfse.Events(feed.type[own], feed.time[own], feed.probability[own])
        for own in (feed.source == source for source in range(4))
    ]


def sliding():
    sources = plant_sources()
    follow(sources[0], 180 * MINUTE, True)
    for minutes, reuse in ((5, False), (5, True), (1, True)):
        MEMO[:] = 0
        costs, cut, kept = zip(*(follow(events, minutes * MINUTE, reuse) for events in sources), strict=True)
        row(
            f"Plant windows every {minutes}m, {'reusing decisions' if reuse else 'deciding afresh'}",
            f"median {np.median(costs) * 1e3:.2f} ms, mean {np.mean(costs) * 1e3:.1f} ms, "
            f"{np.sum(costs):.1f} s in all, {sum(cut)} cut, {np.mean(kept):.1f} bytes kept an event",
        )


def distinct():
    """The distinct count against the non-overlapped one, at the defaults. It has more frequent episodes."""
    sources = plant_sources()

    def whole(frequency):
        query = replace(DEFAULTS.query(None), frequency=frequency)
        found = [each for events in sources for each in search(events, query)]
        return f"{len(found):,} episodes, {sum(each.probability_error > 0 for each in found):,} estimated"

    def windows(frequency):
        query = replace(WINDOW_QUERY, frequency=frequency)
        return f"{sum(follow(events, 5 * MINUTE, True, query)[1] for events in sources)} cut"

    frequencies = "non-overlapped", "distinct"
    for frequency in frequencies:
        follow(sources[0], 180 * MINUTE, True, replace(WINDOW_QUERY, frequency=frequency, max_length=2))
    for name, work in (("each plant source", whole), ("plant windows every 5m", windows)):
        (usual, few), (seconds, many) = (timed(partial(work, each), 1) for each in frequencies)
        row(
            f"Distinct against non-overlapped, {name}",
            f"{seconds:.1f} s ({many}) against {usual:.1f} s ({few}): {seconds / usual:.1f}× the time",
            "at most 5×",
        )


def budgets():
    random = np.random.default_rng(0)

    def flood(seconds):
        times = random.integers(0, seconds * SECOND, 5000)
        return pfse.Events(random.integers(0, 30, 5000), times, random.random(5000))

    def first_window(events):
        slide = SlidingMiner(WINDOW_QUERY).update(events, None)
        return len(measure(events, slide.entered, WINDOW_QUERY)), slide.complete_to_length

    def whole(events, query):
        result = search(events, query)
        return len(result), result.complete_to_length

    long = zipf(100_000)
    long.times *= SECOND
    hopeless = pfse.Query(max_length=None, work_budget=DEFAULTS.work_budget)
    for name, work in (
        ("Window: 5,000 events of 30 types in one span", partial(first_window, flood(10))),
        ("Window: the same over six spans", partial(first_window, flood(60))),
        ("Window: 100,000 Zipf events, 10 a span", partial(first_window, long)),
        ("Search: 100,000 Zipf events, no span and no length limit", partial(whole, long, hopeless)),
    ):
        seconds, (found, cut) = timed(work, 1)
        row(
            name,
            f"{seconds:.2f} s, {found:,} episodes, {'complete' if cut is None else f'cut at length {cut}'}",
        )


if __name__ == "__main__":
    mine(zipf(1000), 5)
    row("Work", "Measured", "Target")
    row("---", "---", "---")
    for part in (
        beside_the_peer,
        beside_a_decoder,
        ten_times_the_events,
        two_threads,
        sliding,
        distinct,
        budgets,
    ):
        part()
