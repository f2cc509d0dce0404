"""How `cluster/0.2.0.msgpack.gz` was written. Run it from a checkout of that release:

    python PATH/TO/writing_cluster.py PATH/TO/cluster/0.2.0.msgpack.gz

A cluster of two shards counts the first records on a real broker, and is stopped. The file has what
its changelog holds after compaction, and its alerts.
"""

import gzip
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

SETTINGS = {"basket": "tags", "alerts": "surprising,emerging", "history": "30d"}
BATCH, BATCHES, COUNTED = 200, 14, 1400


def records():
    """Each batch has a gang of items that arrive together. The seventh has a run of wrong dates."""
    rng, start = random.Random(3), datetime(2024, 1, 1, tzinfo=UTC)
    for number in range(BATCH * BATCHES):
        tags = [f"t{rng.randrange(300)}" for _ in range(4)]
        if number > 3 * BATCH and 100 <= number % BATCH < 114:
            tags += [f"gang{number // BATCH}-{member}" for member in range(2)]
        days = 150 if 0 <= number - 6 * BATCH - 150 < 5 else 0
        yield {"time": (start + timedelta(days, hours=number / 40)).isoformat(), "tags": tags}


def write(path):
    sys.path.insert(0, ".")
    from tests.cluster.workers import Workers
    from tests.support.broker import Broker
    from tests.support.kafka import Topic

    flags = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        topic = Topic(broker, name="in")
        topic.produce(list(records())[:COUNTED])
        with Workers(topic, Path(folder) / "workers", 2, "--name", "old", *flags) as workers:
            workers.start()
            workers.catch_up(COUNTED)
            workers.stop()
        alerts, topic.name = topic.alerts(), "changelog__old--old.stages--default"
        latest = [{m.key: m.value for m in topic.committed("", stage)} for stage in range(5)]
    saved = {"changelog": latest, "alerts": alerts}
    Path(path).write_bytes(gzip.compress(msgspec.msgpack.encode(saved)))


if __name__ == "__main__":
    write(sys.argv[1])
