"""The page of real workers on a real broker, which is stopped at the end."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from stream_app.kafka.repartition.placement import home
from tests.support.kafka import local_kafka, require_java
from tests.support.kafka_site import Site, wait_for

SOURCES = [f"pump-{n}" for n in range(67)]


def fault():
    """90 minutes of routine, up to now. All sources end on a chain, and one had another an hour ago."""
    start = time.time() - 5400

    def chain(names, begin, end, sources, period=25):
        return [(s + n, name, sources) for s in range(begin, end, period) for n, name in enumerate(names)]

    rows = chain(("open", "close"), 0, 5390, SOURCES, period=100)
    rows += chain(("leak", "alarm"), 1512, 1900, SOURCES[:1]) + chain(("heat", "trip"), 4812, 5390, SOURCES)
    return [
        {
            "key": source.encode(),
            "value": json.dumps({"source": source, "type": name, "time": start + s}).encode(),
        }
        for s, name, sources in sorted(rows)
        for source in sources
    ]


def state(worker):
    return json.loads(worker.get("/state.json") or "{}")


def test_every_worker_shows_the_whole_deployment_also_when_the_broker_is_gone(page, tmp_path):
    require_java()
    with local_kafka(tmp_path) as kafka, Site(kafka.address, tmp_path) as site:
        settings = {
            "partitions": 2,
            "window": "20m",
            "every": "1m",
            "lateness": "0s",
            "default_probability": 1,
        }
        first = site.serve(**settings).ready()
        # Playwright has this thread's event loop.
        with ThreadPoolExecutor() as pool:
            pool.submit(site.produce, fault()).result()
        first.until(lambda: state(first)["firing_count"] == 67, "the incidents")
        # These start afterwards, as a restarted worker does. One takes a partition, and one stands by.
        workers = [first, site.serve(**settings), site.serve(**settings)]

        def settled():
            return sorted(len(state(each).get("partitions", "...")) for each in workers) == [0, 1, 1]

        wait_for(settled, "the partitions to be shared out")
        standby, holder, _ = sorted(workers, key=lambda each: state(each)["partitions"])

        page.goto(f"http://127.0.0.1:{standby.port}/")
        expect(page.locator("#status")).to_have_text("Standing by")
        # A problem from a backlog may wait a minute for the other partitions before it closes.
        closed = re.compile(r"leak → alarm.*pump-0.*peak 16 in 20m")
        expect(page.locator("#closed")).to_contain_text(closed, timeout=120_000)
        expect(page.locator(".problem")).to_contain_text("62 more")
        expect(page.locator("#tiles")).to_contain_text("67 incidents firing")

        page.goto(f"http://127.0.0.1:{holder.port}/")
        other = next(source for source in SOURCES if home(source, 2) == 1)
        page.get_by_label("Find a source").fill(other)
        expect(page.locator(".source").first).to_contain_text(f"{other}firingIn partition 1, which another")
        page.locator(".source h3 a").first.click()
        expect(page.locator("#source")).to_contain_text("Only the worker that holds it knows")
        expect(page.locator("#firing summary")).to_contain_text("heat → trip")

        page.get_by_role("link", name="Overview").click()
        kafka.kill()
        expect(page.locator("#status .bad")).to_have_text("No broker")
        expect(page.locator(".notice.bad")).to_contain_text(re.compile(r"how things stood \d+s ago"))
        expect(page.locator("#firing .pages")).to_contain_text("of 67")
        expect(page.locator(".problem")).to_have_count(1)
