"""The page of real workers on a real broker, which is stopped at the end."""

import json
import re
import time

from playwright.sync_api import expect

from stream_app.kafka.repartition.placement import home
from tests.support.kafka import local_kafka, require_java
from tests.support.kafka_site import Site, wait_for

SOURCES = [f"pump-{n}" for n in range(67)]


def fault():
    """Up to now: half an hour of ticks on each source, and then ten minutes with a chain among them."""
    start = time.time() - 2400
    rows = [(second, "tick") for second in range(0, 2400, 50)]
    rows += [(s + step, name) for s in range(1812, 2390, 25) for step, name in enumerate(("heat", "trip"))]
    return [
        {
            "key": source.encode(),
            "value": json.dumps({"source": source, "type": name, "time": start + s}).encode(),
        }
        for s, name in sorted(rows)
        for source in SOURCES
    ]


def state(worker):
    return json.loads(worker.get("/state.json") or "{}")


def test_every_worker_shows_the_whole_deployment_also_when_the_broker_is_gone(page, tmp_path):
    require_java()
    with local_kafka(tmp_path) as kafka, Site(kafka.address, tmp_path) as site:
        settings = {"partitions": 2, "window": "20m", "every": "1m", "lateness": "0s"}
        first = site.serve(**settings).ready()
        site.produce(fault())
        first.until(lambda: state(first)["firing_count"] == 67, "the incidents")
        # These start afterwards, as a restarted worker does. One takes a partition, and one stands by.
        workers = [first, site.serve(**settings), site.serve(**settings)]

        def settled():
            return sorted(len(state(each).get("partitions", "...")) for each in workers) == [0, 1, 1]

        wait_for(settled, "the partitions to be shared out")
        standby, holder, _ = sorted(workers, key=lambda each: state(each)["partitions"])

        page.goto(f"http://127.0.0.1:{standby.port}/")
        expect(page.locator("#status")).to_have_text("Standing by")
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
        expect(page.locator("#firing .pager")).to_contain_text("of 67")
        expect(page.locator(".problem")).to_have_count(1)
