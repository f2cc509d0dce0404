"""What the board costs `serve`, and what `top --since` takes. It needs a real broker."""

import tempfile
import time
from pathlib import Path

from benchmarks.common import oddpair, stream, table
from benchmarks.memory import resident
from oddpair import Snapshot
from tests.support.broker import Broker
from tests.support.kafka import Service, Topic

LEAST_MEMORY = "960MiB"


def served(topic, state, *flags):
    """Count a backlog, and go on until the board shows its end."""
    names = "--name", state.name, "--alerts-topic", f"{state.name}.alerts"
    started, peak, caught_up, is_done = time.monotonic(), 0, None, False
    with Service(topic, state, "--memory", LEAST_MEMORY, *names, *flags) as service:
        service.wait_for_records(1)
        while not is_done:
            for _ in range(50):
                peak = max(peak, resident(service.process.pid))
                time.sleep(0.01)
            seen = service.metrics()
            if not seen["oddpair_consumer_lag 0"] and not seen["oddpair_refits_pending"]:
                is_done = caught_up and not seen.get("oddpair_board_age_seconds")
                caught_up = caught_up or time.monotonic() - started
    cpu = seen["process_cpu_seconds_total"], seen.get("oddpair_board_cpu_seconds_total", 0)
    refreshes = int(seen.get("oddpair_board_refreshes_total published", 0))
    seconds = caught_up, time.monotonic() - started, *cpu
    return *(f"{each:.1f}" for each in seconds), refreshes, peak >> 20


def boards(folder, broker):
    for name in ("headlines", "reuters"):
        topic = Topic(broker)
        oddpair("send", stream(name), *topic.flags)
        yield name, "off", *served(topic, folder / f"{name}-off", "--board-topic", "none")
        yield name, "on", *served(topic, folder / name)


def periods(state):
    for since in ("24h", "30d", "170d"):
        process = oddpair("top", "--state", state, "--since", since)
        with Snapshot(state) as snapshot:
            records, started = snapshot.period(since).records, time.perf_counter()
            snapshot.top(since=since, alpha=5)
            again = time.perf_counter() - started
        yield since, records, f"{process.cpu:.1f}", round(process.peak_mib), round(again * 1000)


def main():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "broker")).mkdir()
        with Broker(folder) as broker:
            times = "Caught up, s", "Board current, s", "CPU, s", "The board's CPU, s"
            table(["Input", "Board", *times, "Refreshes", "Peak, MiB"], boards(Path(name), broker))
        headings = "--since", "Records", "CPU, s", "Peak, MiB", "Another alpha, ms"
        table(headings, periods(Path(name, "headlines")))


if __name__ == "__main__":
    main()
