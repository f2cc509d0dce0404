"""What the page costs `serve`: its rate and its memory on the headlines, watched and not.

The watchers ask for all that the page does, without pause, and never twice for one thing.
Further words are passed to `serve`, as in `python -m benchmarks.watching --memory 2GiB`.
"""

import gzip
import itertools
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

import psutil

from benchmarks.common import stream, table
from benchmarks.serving import records_read
from tests.support.broker import Broker
from tests.support.commands import wait_for
from tests.support.kafka import Service, Topic
from tests.web.serving import Client

WATCHERS = (
    {"state": {}, "alerts": {}, "top": {"of": "words"}, "items": {"text": "ban"}},
    {"top?since": {"of": "words", "since": "24h"}, "series": {"items": "bank", "since": "7d"}},
    {"missing": {}, "map": {}},
)
TRICKLE = 100
"""Records a second, once the backlog is read."""
SETTLING_SECONDS = 12


def resident(pid):
    """Return the bytes of a process and its children, but for one that has yet to `exec`."""
    parent = psutil.Process(pid)
    total = parent.memory_info().rss
    for child in parent.children():
        with suppress(psutil.Error):
            total += child.memory_info().rss if child.cmdline() != parent.cmdline() else 0
    return total


def watch(client, queries, statuses, stop):
    for number in itertools.count():
        for name, parameters in queries.items():
            if stop.wait(0.1):
                return
            varied = {"limit": 500 - number % 400}
            if name == "series":
                varied = {"points": 2 + number % 400, "items": ["central", "bank"]}
            reply = client.get(f"/api/{name.partition('?')[0]}", **parameters | varied)
            statuses[name][reply.status] += 1


def measured(service, watchers, work):
    """Return the seconds and the peak MiB of `work`, and how each query was answered."""
    client, stop = Client(f"http://127.0.0.1:{service.port}"), Event()
    statuses, peak = defaultdict(Counter), 0
    threads = [Thread(target=watch, args=(client, each, statuses, stop)) for each in watchers]
    worker, started = Thread(target=work), time.perf_counter()
    for thread in (worker, *threads):
        thread.start()
    while worker.is_alive():
        peak = max(peak, resident(service.process.pid))
        time.sleep(0.02)
    seconds = time.perf_counter() - started
    stop.set()
    for thread in threads:
        thread.join()
    shares = (f"{name} {got[200]}/{got.total()}" for name, got in sorted(statuses.items()))
    return seconds, peak >> 20, ", ".join(shares)


def phases(broker, values, state, watchers):
    topic, backlog = Topic(broker), len(values) - 30 * TRICKLE
    topic.produce(values[:backlog])

    def catch_up():
        while records_read(service) < backlog:
            time.sleep(0.2)

    def trickle():
        for first in range(backlog, len(values), TRICKLE):
            topic.produce(values[first : first + TRICKLE])
            time.sleep(1)

    with Service(topic, state, *sys.argv[1:]) as service:
        service.wait_until_ready()
        # Before the first commit, there is rightly nothing to answer.
        wait_for(lambda: Client(f"http://127.0.0.1:{service.port}").ask("state")["version"])
        seconds, *rest = measured(service, watchers, catch_up)
        yield "A backlog", len(watchers), f"{backlog / seconds:,.0f}", *rest
        service.catch_up()
        time.sleep(SETTLING_SECONDS)
        yield "Then live", len(watchers), TRICKLE, *measured(service, watchers, trickle)[1:]


def main():
    with gzip.open(stream("headlines")) as lines:
        values = lines.read().splitlines()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        runs = (phases(broker, values, Path(folder, f"{len(w)}"), w) for w in ((), WATCHERS))
        headings = ["Input", "Watchers", "Records a second", "Peak MiB", "Answered, of those asked"]
        table(headings, list(itertools.chain(*runs)))


if __name__ == "__main__":
    main()
