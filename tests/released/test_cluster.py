"""A cluster that release 0.2.0 left with batches under way goes on under this version."""

import gzip
import json
from collections import deque
from pathlib import Path

import msgspec
import pytest
from oddpair.cluster.payloads import InputMessage

from oddpair.cluster.tables import alike, in_order
from oddpair.pipeline import Pipeline
from oddpair.settings.commands import ClusterSettings
from oddpair.sources.kafka.messages import MessageReader
from oddpair.state.scratch import ScratchStore
from oddpair.stream.view import View
from tests.cluster.test_stages import Wires, entries
from tests.released.writing_cluster import BATCH, BATCHES, SETTINGS

SAVED = Path(__file__).parent / "cluster" / "0.2.0.msgpack.gz"


def crossings(alerts):
    surprising = (alert for alert in alerts if alert["kind"] == "surprising")
    return [(sorted(each["items"]), each["observed"], each["expected"]) for each in surprising]


@pytest.mark.parametrize("restarts", [0, 0.3])
def test_no_count_is_lost_and_no_alert_repeated(restarts):
    saved = msgspec.msgpack.decode(gzip.decompress(SAVED.read_bytes()))
    assert saved["done"] == {1: 9, 2: 7, 3: 6, 4: 5}
    settings = ClusterSettings(topic="in", board_topic="none", **SETTINGS)
    messages = [
        InputMessage(value, 0, None, [], "in", 0, offset)
        for offset, value in enumerate(saved["input"])
    ]
    pipeline = Pipeline(ScratchStore(), settings)
    raised = pipeline.step(MessageReader(settings, "json", is_new=False).read(messages))
    pipeline.commit(flush=True)

    wires = Wires(settings, 2, pipeline.identity)
    for partition, values in saved["states"].items():
        wires.stores[partition].values.clear()
        wires.stores[partition].values.update(values)
        wires.stages[partition] = wires.opened(partition)
    wires.queues.update({(sender, to): deque(queue) for sender, to, queue in saved["queues"]})
    for number in range(11, BATCHES + 1):
        wires.dispatch(number, messages[(number - 1) * BATCH : number * BATCH], None)
    wires.run(restarts)

    assert {stage.driver.records for stage in wires.stages.values()} == {len(messages)}
    for _, (whole, *parts) in alike(pipeline.stream.counts, *wires.counts(wires.plan.stages[2:])):
        assert entries(in_order(parts)) == entries(whole.scan())
    earlier, later = (
        [json.loads(alert) for alert in alerts]
        for alerts in (saved["alerts"], wires.topics["in.alerts"])
    )
    told = [(alert["kind"], *sorted(alert["items"])) for alert in earlier + later]
    # The test of change is new, so it tells of a change that is under way, in its own terms.
    assert earlier and [each for each in set(told) if told.count(each) > 1] == [
        ("emerging", "gang4-0", "gang4-1")
    ]
    # That release had gangs 3 to 5 cross at fewer baskets than are now needed. It had announced
    # two of them, and the third is judged by today's rules.
    crossed = crossings(json.loads(alert.value) for alert in raised)
    assert crossings(later) == crossed[3:] and crossed[3][0][0] == "gang6-0"
    view = View(wires.stages[wires.plan.announcer].driver.stream, 0)
    items = [view.find("basket", name)[0] for name in ("gang5-0", "gang5-1")]
    key = view.counts.joints["basket"].keys.of(items)
    assert view.counts.notes("basket", "bulk").get(key).tolist() == [1]
    # The shards had finished the batches with gangs 5 and 6, and no later one.
    stories = {items[0] for kind, *items in told if kind == "emerging"}
    assert stories >= {f"gang{gang}-0" for gang in range(7, BATCHES)}
