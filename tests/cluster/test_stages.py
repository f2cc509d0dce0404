"""The stages give one process's alerts and counts, however their messages are cut and delayed."""

import json
import random
from collections import defaultdict, deque
from itertools import pairwise, product

import msgspec
import pytest

from oddpair import Oddpair
from oddpair.alerting.lists import Lists
from oddpair.alerting.screening import Screen
from oddpair.cluster import state
from oddpair.cluster.announcer import Announcer
from oddpair.cluster.answering import ShardSnapshot
from oddpair.cluster.asking import _merged, question_of
from oddpair.cluster.envelopes import envelope, unpack_message
from oddpair.cluster.gathering import are_level
from oddpair.cluster.manifest import Manifest, dynamic_config
from oddpair.cluster.payloads import BatchHeader, InputMessage, RawBatch
from oddpair.cluster.plan import INTAKE, SEQUENCER, Plan
from oddpair.cluster.sequencer import Sequencer
from oddpair.cluster.shard import Shard
from oddpair.cluster.stage import StageProgress
from oddpair.cluster.state import PartedStore
from oddpair.cluster.tables import alike, in_order
from oddpair.counts.counts import Counts
from oddpair.detectors.under_occurring.runner import CheckRunner
from oddpair.encode.times import NO_TIME
from oddpair.pipeline import Pipeline
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.queries import TopOptions
from oddpair.sources.kafka.messages import MessageReader
from oddpair.state import keys
from oddpair.state.identity import read_identity
from oddpair.state.scratch import ScratchStore
from oddpair.stream.view import View
from tests.detectors.test_wrong_dates import shifted
from tests.support.commands import by_kind
from tests.support.plain import changing_language, read_records
from tests.support.stories import at, background, burst, records_of
from tests.test_columns import requests

KINDS = {"alerts": "surprising,emerging"}
OUTCOMES = ("told", "joined", "suppressed", "over-budget", "one-voice")


class Values(dict):
    get_bytes, set_bytes, delete = dict.get, dict.__setitem__, dict.__delitem__


class Wires:
    """Stages joined by queues. Each sender's messages keep their order, as in Kafka."""

    def __init__(self, settings, shards, identity, twice=False):
        self.settings, self.plan, self.twice = settings, Plan("test", shards), twice
        self.stores = {partition: PartedStore(Values()) for partition in self.plan.stages[1:]}
        self.stages = {partition: self.opened(partition) for partition in self.stores}
        self.screen = Screen(settings)
        self.queues, self.topics = defaultdict(deque), defaultdict(list)
        manifest = Manifest(identity, "in", may_forget=bool(settings.history))
        seed = {
            keys.MANIFEST: msgspec.msgpack.encode(manifest),
            keys.IDENTITY: msgspec.json.encode(identity),
        }
        self.post(INTAKE, envelope(self.plan.stages[1:], "seed", 0, INTAKE, seed))
        self.run()

    def opened(self, partition):
        if partition == self.plan.announcer:
            return Announcer(self.plan, self.settings, self.stores[partition], None, None, str)
        kind = Sequencer if partition == SEQUENCER else Shard
        return kind(partition, self.plan, self.settings, self.stores[partition])

    def dispatch(self, number, messages, lists, positions=None):
        raw = RawBatch(
            BatchHeader(dynamic_config(self.settings), lists), "json", messages, positions or {}
        )
        if lists:
            self.screen.use(lists)
        raw.screened = self.screen.needed
        encoder = self.plan.shards[number % len(self.plan.shards)]
        self.post(INTAKE, envelope([encoder], "raw", number, INTAKE, raw) * (1 + self.twice))

    def post(self, sender, out):
        for to, message in out:
            (self.queues[sender, to] if to in self.stores else self.topics[to]).append(
                message.value
            )

    def run(self, restarts=0.0):
        rng = random.Random(0)
        while waiting := [wire for wire, queue in self.queues.items() if queue]:
            _, partition = wire = rng.choice(waiting)
            if rng.random() < restarts:
                self.stages[partition].close()
                self.stages[partition] = self.opened(partition)
            message = unpack_message(self.queues[wire].popleft())
            self.post(partition, self.stages[partition].handle(message))

    def counts(self, partitions):
        for partition in partitions:
            self.stages[partition].driver.commit(flush=True)
            yield Counts(self.stores[partition], self.settings, None)


def compared(records, shards, lists=None, twice=False, **options):
    """Return the alerts, once they and the counts have been found equal to one process's."""
    settings = ClusterSettings(topic="in", board_topic="none", **KINDS | options)
    messages = [
        InputMessage(json.dumps(record).encode(), 0, None, [], "in", 0, offset)
        for offset, record in enumerate(records)
    ]
    pipeline = Pipeline(ScratchStore(), settings)
    pipeline._list_files.current = lambda: lists or Lists()
    raised = pipeline.step(MessageReader(settings, "json", is_new=False).read(messages))
    pipeline.commit(flush=True)
    wires = Wires(settings, shards, read_identity(pipeline.transaction.store), twice)
    cuts = [0, 0, 1, *sorted(random.Random(0).sample(range(1, len(records)), 12)), len(records)]
    for number, (first, end) in enumerate(pairwise(cuts), 1):
        wires.dispatch(number, messages[first:end], lists if number == 1 else None)
    wires.run(restarts=0.03)
    alerts = by_kind(map(json.loads, wires.topics["in.alerts"]))
    assert alerts == by_kind(json.loads(alert.value) for alert in raised)
    for _, (whole, *parts) in alike(pipeline.stream.counts, *wires.counts(wires.plan.stages[2:])):
        assert entries(in_order(parts)) == entries(whole.scan())
    announced = wires.stages[wires.plan.announcer].driver.stream.counts
    for name, subject in product(() if settings.history else settings.relations, OUTCOMES):
        ours, theirs = (
            each.table("notes", f"{name}/{subject}") for each in (announced, pipeline.stream.counts)
        )
        assert entries(ours.scan()) == entries(theirs.scan())
    assert not [key for store in wires.stores.values() for key in store.values if b"inbox" in key]
    return alerts, wires


def entries(runs):
    return [entry for run in runs for entry in zip(*map(list, run), strict=True)]


def crowds(size=4000):
    """Baskets and rows in which many items arrive together, and so tie, and meet the caps."""
    rng, records = random.Random(3), []
    for number in range(size):
        gang = number // 400 if number > 1200 and number % 400 < 14 else None
        tags = [f"t{rng.randrange(300)}" for _ in range(4)]
        tags += [f"gang{gang}-{member}" for member in range(11)] if gang else []
        cells = {name: f"{name}{gang + 50 if gang else rng.randrange(40)}" for name in "abc"}
        records.append({"time": at(number / 40).isoformat(), "tags": tags, **cells})
    return records


@pytest.mark.parametrize("shards", [1, 3, 8])
def test_the_caps_of_a_record_hold_across_shards(shards):
    relations = {"basket": "tags", "columns": "a,b,c", "relations": "basket,columns,triples"}
    alerts, wires = compared(crowds(), shards, **relations)
    assert {(alert["kind"], alert["relation"]) for alert in alerts} >= {
        ("surprising", "basket"),
        ("surprising", "columns"),
        ("emerging", "columns"),
    }
    assert any(len(alert["items"]) == 3 and alert["kind"] == "surprising" for alert in alerts)
    crowded = [counts.table("notes", "basket/crowded") for counts in wires.counts(wires.stores)]
    assert entries(in_order(crowded))


@pytest.mark.parametrize(
    ("name", "count", "options"),
    [
        ("comments", 12_000, {"window": "2m", "relations": "words,phrases,trigrams"}),
        ("tweets", 8_000, {"alerts_per_day": 5, "examples": "ids"}),
        ("headlines", 15_000, {"alerts_per_day": 10, "history": "4d"}),
    ],
)
def test_real_streams(data, name, count, options):
    records = read_records(data / name / f"{name}.jsonl.gz")[:count]
    alerts, wires = compared(records, 4, **options)
    assert sum(alert["kind"] == "emerging" for alert in alerts) >= 3
    assert bool(wires.stages[SEQUENCER].driver.stream.counts.forgotten) == ("history" in options)


@pytest.mark.parametrize("history", [None, "1d"])
def test_all_stages_follow_time_when_it_goes_back(history):
    records = records_of(background(72, 30), burst(4), burst(60, text="otter {} fountain"))
    shifted(records, 150, [*range(5), *range(900, 1000)])
    assert len(compared(records, 2, history=history, alerts="emerging")) == 2


def test_ranges_are_learnt_once_and_kept_where_a_state_is_gathered_from():
    records = [record | {"size": len(record["tags"]) + n % 97} for n, record in enumerate(crowds())]
    _, wires = compared(records, 2, columns="a,b", numbers="size")
    announced, sequenced = (wires.stages[at].stream for at in (wires.plan.announcer, SEQUENCER))
    assert len(announced.ranges.cuts["size"]) > 4
    assert announced.ranges == sequenced.ranges


def test_only_the_announcer_runs_the_under_occurrence_model(monkeypatch):
    """With --history, the start of a day waits for the checks, wherever those run."""
    settings = ClusterSettings(
        topic="in", board_topic="none", basket="tags", alerts="under_occurring", history="1d"
    )
    wires = Wires(settings, 2, Pipeline(ScratchStore(), settings).identity)
    runs_on, start = [], CheckRunner.__init__

    def noted(runner, *arguments, **options):
        runs_on.append(handling)
        start(runner, *arguments, **options)

    monkeypatch.setattr(CheckRunner, "__init__", noted)
    values = (json.dumps(record).encode() for record in crowds(3000))
    wires.dispatch(1, [InputMessage(value, 0, None, [], "in", 0, 0) for value in values], None)
    while waiting := [wire for wire, queue in wires.queues.items() if queue]:
        _, handling = waiting[0]
        message = unpack_message(wires.queues[waiting[0]].popleft())
        wires.post(handling, wires.stages[handling].handle(message))
    for stage in wires.stages.values():
        assert stage.driver.records < 3000  # Each has forgotten a day.
        stage.close()
    assert runs_on == [wires.plan.announcer]


def test_the_shards_rank_ties_rises_and_channels_as_one_process_does():
    records = [
        row | {"time": row["time"].isoformat(), "tags": [row["status"], row["city"]]}
        for row in requests(3000)
    ]
    fields = {"columns": "city,region,status", "basket": "tags", "by": "device"}
    _, wires = compared(records, 3, **fields)
    period = {"since": "5h", "limit": 7}
    asked = [
        {},
        {"item": "device=tablet"},
        period | {"rising": True},
        period | {"where": "city=c4"},
    ]
    request, replies = question_of([TopOptions(**each) for each in asked]), []
    for shard in wires.plan.shards:
        stream = wires.stages[shard].stream
        wires.stages[shard].driver.commit(flush=True)
        replies.append(ShardSnapshot(View(stream, 1 << 30), NO_TIME).reply(request))
    with Oddpair(**fields, alerts="none") as alone:
        alone.feed(records)
        for each, (found, _) in zip(asked, _merged(request, replies).rankings, strict=True):
            assert found == alone.top(**each) != []


def test_patterns_and_numbers_are_matched_by_whichever_shard_encodes():
    records = records_of(background(), burst(6, author="bot{}"), burst(9, 5, "{} 737"))
    alerts, _ = compared(records, 3, Lists(mute=("author:bot*",), watch=("737",)))
    assert [alert["items"] for alert in alerts] == [["737"]]


def test_lists_reach_every_stage_and_survive_restarts():
    plain, _ = compared(crowds(), 3, basket="tags")
    lists = Lists(mute=tuple(f"gang5-{member}" for member in range(11)), watch=("gang7-3",))
    listed, _ = compared(crowds(), 3, lists, basket="tags")
    assert any(alert["kind"] == "emerging" for alert in plain)
    assert "gang5" in json.dumps([alert["items"] for alert in plain])
    assert "gang5" not in json.dumps([alert["items"] for alert in listed])


def test_long_payloads_and_values_travel_in_parts_and_a_repeat_counts_once(monkeypatch):
    monkeypatch.setattr(state, "PART", 5000)
    _, wires = compared(crowds(2000), 2, twice=True, basket="tags")
    values = wires.stores[wires.plan.announcer].values
    assert max(map(len, values.values())) == 5001


def test_no_copy_is_gathered_between_the_batches_of_one_poll():
    """Only the last has the positions, so such a copy would count the others again."""
    settings = ClusterSettings(topic="in", board_topic="none", **KINDS)
    wires = Wires(settings, 2, Pipeline(ScratchStore(), settings).identity)
    for number, positions in enumerate([{}, {b"topic/in": b"2"}], 1):
        message = InputMessage(b'{"text": "otter pond"}', 0, None, [], "in", 0, number)
        wires.dispatch(number, [message], None, positions)
        wires.run()
        progress = list(map(StageProgress.read, wires.stores.values()))
        assert {each.done for each in progress} == {number}
        assert are_level(progress) == bool(positions)


def test_a_value_that_shrinks_leaves_no_parts(monkeypatch):
    monkeypatch.setattr(state, "PART", 4)
    store = PartedStore(Values())
    for value in (b"0123456789", b"01234567", b"", b"012"):
        store.commit({b"key": value})
        assert store.get_many([b"key", b"other"]) == [value, None]
        assert len(store.values) == max(1, -(-len(value) // 4))
    store.commit({}, [b"key"])
    assert not store.values


def test_the_streams_language_is_that_of_one_process():
    _, wires = compared(changing_language(), 3, keep_duplicates=True)
    stages = wires.stages[SEQUENCER], wires.stages[wires.plan.announcer]
    ours, gathered = (stage.driver.stream.language for stage in stages)
    assert ours == gathered and ours.lead > 0
