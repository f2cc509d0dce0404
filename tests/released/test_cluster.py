"""A cluster of release 0.2.0 moves to this version with `gather` and `scatter`."""

import gzip
import json
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import pytest

from oddpair.cluster import topics
from oddpair.cluster.gathering import gather
from oddpair.cluster.plan import Plan
from oddpair.cluster.scattering import Splitter
from oddpair.cluster.stages import StageProgress
from oddpair.cluster.tables import alike, in_order
from oddpair.model.errors import BrokerError
from oddpair.pipeline import Pipeline
from oddpair.settings.commands import ClusterSettings
from oddpair.sources.kafka.messages import MessageReader
from oddpair.state import keys
from oddpair.state.rocks import RocksStore
from oddpair.state.scratch import ScratchStore
from oddpair.transport.kafka.cluster import KafkaCluster
from tests.cluster.test_stages import Wires, entries, inputs
from tests.released.writing_cluster import BATCHES, COUNTED, SETTINGS, records
from tests.support.commands import by_kind
from tests.support.kafka import Topic

SAVED = Path(__file__).parent / "cluster" / "0.2.0.msgpack.gz"


def test_no_count_is_lost_and_no_alert_repeated(broker, tmp_path):
    saved = msgspec.msgpack.decode(gzip.decompress(SAVED.read_bytes()))
    settings = ClusterSettings(brokers=broker.address, topic="in", board_topic="none", **SETTINGS)
    Topic(broker, 5, "old.stages")
    changelog = Topic(broker, 5, "changelog__old--old.stages--default").name
    with closing(KafkaCluster(settings)) as cluster, closing(cluster.producer()) as producer:
        for stage, latest in enumerate(saved["changelog"]):
            for key, value in latest.items():
                producer.send(changelog, value, key, partition=stage)
        producer.flush()
        with pytest.raises(BrokerError, match="gather --retire"):
            topics.create(cluster, Plan("old", 2))
        assert gather(cluster, "old", settings, tmp_path / "moving", retire=False) == (COUNTED, 2)

    wires, messages = Wires(settings, 3), inputs(records())
    with ExitStack() as cleanup:
        whole = cleanup.enter_context(closing(RocksStore.writer(tmp_path / "moving")))
        assert msgspec.msgpack.decode(whole.get_many([keys.TOPICS + b"in"])[0])["offsets"] == {
            0: COUNTED
        }
        splitter = Splitter(whole, wires.plan, settings, cleanup)
        wires.post("scatter", splitter.seeds(StageProgress(done=1), True, {}))
        wires.manifest.identity = splitter.stream.identity
        rest = MessageReader(settings, "json", is_new=False).read(messages[COUNTED:])
        raised = Pipeline(whole, settings).step(rest)
    wires.run()
    wires.dispatch(1, messages[COUNTED:])
    wires.run()

    pipeline = Pipeline(ScratchStore(), settings)
    pipeline.step(MessageReader(settings, "json", is_new=False).read(messages))
    pipeline.commit(flush=True)
    counts = wires.counts(wires.plan.counting)
    assert {each.records for each in counts} == {len(messages)}
    for _, (table, *parts) in alike(pipeline.stream.counts, *counts):
        assert entries(in_order(parts)) == entries(table.scan())
    earlier, later = (
        {(alert["kind"], *sorted(alert["items"])) for alert in alerts}
        for alerts in (saved["alerts"], wires.alerts())
    )
    assert wires.alerts() == by_kind(json.loads(alert.value) for alert in raised)
    # The test of change is new, so it tells of a change that is under way, in its own terms.
    assert earlier and {kind for kind, *_ in earlier & later} <= {"emerging"}
    assert len(earlier & later) == 1
    stories = {items[0] for kind, *items in later if kind == "emerging"}
    assert stories >= {f"gang{gang}-0" for gang in range(7, BATCHES)}
