"""The stages give one process's alerts and counts, however their messages are cut and delayed."""

import json
import random
from collections import defaultdict, deque
from itertools import pairwise, product

import msgspec
import numpy as np
import pytest

from oddpair import Oddpair
from oddpair.alerting.lists import Lists
from oddpair.alerting.screening import Screen
from oddpair.cluster import state
from oddpair.cluster.control import HEAD, Answer, BatchHeader, Command, Head
from oddpair.cluster.dispatcher import RawBatch
from oddpair.cluster.host import KINDS as STAGES
from oddpair.cluster.journal import JournalStore
from oddpair.cluster.manifest import Manifest, dynamic_config
from oddpair.cluster.messages import addressed, unpacked
from oddpair.cluster.plan import Plan
from oddpair.cluster.rankings import Rankings
from oddpair.cluster.state import QuixStore
from oddpair.cluster.tables import alike, in_order
from oddpair.detectors.under_occurring.reporter import CHECKS, Reporter
from oddpair.encode.strings import as_strings
from oddpair.pipeline import Pipeline
from oddpair.settings.commands import ClusterSettings
from oddpair.settings.queries import TopOptions
from oddpair.sources.kafka.batches import NO_MESSAGES, Messages
from oddpair.sources.kafka.messages import MessageReader
from oddpair.state import keys
from oddpair.state.scratch import ScratchStore
from oddpair.state.values import Transaction
from oddpair.stream.state import StreamState, identity_for
from tests.detectors.test_wrong_dates import shifted
from tests.support.avoidance import avoiding, parted
from tests.support.commands import by_kind
from tests.support.plain import changing_language, read_records
from tests.support.stories import at, background, burst, records_of
from tests.test_columns import requests

KINDS = {"alerts": "surprising,emerging"}
OUTCOMES = ("told", "joined", "suppressed", "over-budget", "one-voice")


class Values(dict):
    """What Quix lends a stage."""

    get_bytes, set_bytes, delete = dict.get, dict.__setitem__, dict.__delitem__


class JournalValues(dict):
    """What a journal topic holds."""

    offsets, read, catch_up = property(dict.keys), dict.get, dict.keys


def lent(store, values):
    store.lent.state = values
    return store


def inputs(records):
    values = as_strings([json.dumps(record) for record in records])
    rows = [[0, at, 0, 0, -1, 0, size, size] for at, size in enumerate(values.sizes.tolist())]
    return Messages("in", values, np.array(rows, np.int64).reshape(-1, 8))


class Wires:
    """Stages joined by queues. Each sender's messages keep their order, as in Kafka."""

    def __init__(self, settings, shards, twice=False):
        self.settings, self.plan, self.twice = settings, Plan("test", shards), twice
        self.values, self.journals = defaultdict(Values), defaultdict(JournalValues)
        self.stages = {place: self.opened(place) for place in self.plan.stages}
        self.screen, self.queues, self.topics = (
            Screen(settings),
            defaultdict(deque),
            defaultdict(list),
        )
        identity = identity_for(Transaction(ScratchStore()), settings)
        self.manifest = Manifest(identity, "in", may_forget=bool(settings.history))

    def opened(self, place):
        store, kind = QuixStore(None, b""), STAGES[place.label.partition("-")[0]]
        if place.journal:
            journal = self.journals[place.journal.topic]
            journal.partition = place.journal
            store = JournalStore(None, b"", journal, 0)
        stage = kind(place, self.plan, self.settings, lent(store, self.values[place]))
        stage.cluster = None
        return stage

    def dispatch(self, number, messages, lists=None, run="a", parent=None, commands=()):
        parent = ("" if number == 1 else run) if parent is None else parent
        config = dynamic_config(self.settings)
        header = BatchHeader(
            Head(number, run), parent, self.manifest, config, lists, list(commands)
        )
        if lists:
            self.screen.use(lists)
        raw = RawBatch(header, "json", messages.packed(), self.screen.needed)
        encoder = self.plan.encoders[number % len(self.plan.encoders)]
        self.post(run, list(addressed([encoder], number, run, raw)) * (1 + self.twice))

    def post(self, sender, out):
        places = {(place.topic, place.key): place for place in self.plan.stages}
        for topic, message in out:
            if topic in self.journals:
                self.journals[topic][message.key[1:]] = message.value
                if message.value is None:
                    del self.journals[topic][message.key[1:]]
            elif place := places.get((topic, message.key)):
                self.queues[sender, place].append(message.value)
            else:
                self.topics[topic].append(message)

    def run(self, restarts=0.0):
        rng = random.Random(0)
        while waiting := [wire for wire, queue in self.queues.items() if queue]:
            _, place = wire = rng.choice(waiting)
            if rng.random() < restarts:
                self.stages[place].close()
                self.stages[place] = self.opened(place)
            self.post(place, self.stages[place].handle(self.queues[wire].popleft()))
            if place.journal:
                self.post(place, self.stages[place].store.unsent())

    def ask(self, name, body):
        number = self.stages[self.plan.sequencer].progress.batch + 1
        self.dispatch(number, NO_MESSAGES, commands=[Command(b"%d" % number, name, body)])
        self.run()
        key, written = b"answer/%d/0" % number, self.topics[self.plan.control.topic]
        return unpacked(next(each.value for each in written if each.key == key), Answer)

    def alerts(self):
        return by_kind(json.loads(message.value) for message in self.topics["in.alerts"])

    def stream(self, place):
        """Return a stage's stored state, flushed."""
        store = ScratchStore(self.stages[place].store)
        stream = StreamState.for_writing(Transaction(store), self.settings, place.share)
        stream.commit(flush=True)
        return stream

    def counts(self, places):
        return [self.stream(place).counts for place in places]


def compared(records, shards, lists=None, twice=False, batches=12, **options):
    """Return the alerts, once they and the counts have been found equal to one process's."""
    settings = ClusterSettings(topic="in", board_topic="none", **KINDS | options)
    messages, wires = inputs(records), Wires(settings, shards, twice)
    store = ScratchStore()
    store.commit({keys.IDENTITY: msgspec.json.encode(wires.manifest.identity)})
    pipeline = Pipeline(store, settings)
    pipeline._list_files.current = lambda: lists or Lists()
    raised = pipeline.step(MessageReader(settings, "json", is_new=False).read(messages))
    raised += pipeline.collect()
    pipeline.commit(flush=True)
    inner = sorted(random.Random(0).sample(range(1, len(records)), batches))
    cuts = [0, 0, 1, *inner, len(records)]
    for number, (first, end) in enumerate(pairwise(cuts), 1):
        wires.dispatch(number, messages[first:end], lists if number == 1 else None)
    wires.run(restarts=0.03)
    alerts = wires.alerts()
    assert alerts == by_kind(json.loads(alert.value) for alert in raised)
    *parts, announced = wires.counts([*wires.plan.shards, wires.plan.announcer])
    for _, (whole, *tables) in alike(pipeline.stream.counts, *parts, announced):
        assert entries(in_order(tables)) == entries(whole.scan())
    for name, subject in product(() if settings.history else settings.relations, OUTCOMES):
        ours, theirs = (
            each.table("notes", f"{name}/{subject}") for each in (announced, pipeline.stream.counts)
        )
        assert entries(ours.scan()) == entries(theirs.scan())
    stored = [key for values in wires.values.values() for key in values]
    assert {key for key in stored if b"inbox" in key} == {keys.INBOXES}
    journal = (keys.BATCHES, keys.EXCERPTS)
    assert not [key for key in wires.values[wires.plan.announcer] if key.startswith(journal)]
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
    crowded = [
        counts.table("notes", "basket/crowded") for counts in wires.counts(wires.plan.counting)
    ]
    assert entries(in_order(crowded))


@pytest.mark.parametrize(
    ("name", "count", "options"),
    [
        ("comments", 18_000, {"alerts_per_day": 200, "relations": "words,phrases,trigrams"}),
        ("tweets", 8_000, {"alerts_per_day": 5, "examples": "ids"}),
        ("headlines", 15_000, {"alerts_per_day": 10, "history": "4d"}),
    ],
)
def test_real_streams(data, name, count, options):
    records = read_records(data / name / f"{name}.jsonl.gz")[:count]
    alerts, wires = compared(records, 4, **options)
    assert sum(alert["kind"] == "emerging" for alert in alerts) >= 3
    assert bool(wires.stream(wires.plan.sequencer).counts.forgotten) == ("history" in options)


@pytest.mark.parametrize("history", [None, "1d"])
def test_all_stages_follow_time_when_it_goes_back(history):
    records = records_of(background(72, 30), burst(4), burst(60, text="otter {} fountain"))
    shifted(records, 150, [*range(5), *range(900, 1000)])
    assert len(compared(records, 2, history=history, alerts="emerging")) == 2


def test_ranges_are_learnt_once_and_kept_where_a_state_is_gathered_from():
    records = [record | {"size": len(record["tags"]) + n % 97} for n, record in enumerate(crowds())]
    _, wires = compared(records, 2, columns="a,b", numbers="size")
    announced, sequenced = map(wires.stream, (wires.plan.announcer, wires.plan.sequencer))
    assert len(announced.ranges.cuts["size"]) > 4
    assert announced.ranges == sequenced.ranges


@pytest.mark.parametrize("history", [None, pytest.param("300d", marks=pytest.mark.soak)])
def test_the_checker_finds_the_under_occurring_pairs_that_the_announcer_tells_of(
    data, history, monkeypatch
):
    records = parted(read_records(data / "reuters" / "reuters.jsonl.gz")[:4000], 2800)
    # So that the checker drops its oldest records.
    monkeypatch.setattr("oddpair.stream.state.HORIZON", 10_000)
    monkeypatch.setattr("oddpair.counts.counts.Counts.needs_flush", lambda _: True)
    monkeypatch.setattr("oddpair.detectors.under_occurring.window.WEIGHT", 200_000)
    report, reading = Reporter.report, set()
    monkeypatch.setattr(
        Reporter, "report", lambda own, *due: reading.add(own._journal._store) or report(own, *due)
    )
    options = {"alerts": "under_occurring", "keep_duplicates": True, "history": history}
    alerts, wires = compared(records, 2, **options)
    assert any(alert["examples"] for alert in alerts)
    stores = [store for store in reading if isinstance(store, JournalStore)]
    assert {store._topic.partition.topic for store in stores} == {"test.window"}
    assert bool(wires.stages[wires.plan.checker].progress.discarded) == (not history)


@pytest.mark.parametrize("flushing", ["test.window", "test.journal"])
def test_the_checker_and_the_announcer_may_flush_at_different_times(flushing, monkeypatch):
    """A flush ends an entry of the journal, and follows the --memory of the stage's own worker."""

    def needs_flush(counts):
        is_journal = isinstance(counts.store, JournalStore)
        return is_journal and counts.store._topic.partition.topic == flushing

    monkeypatch.setattr("oddpair.counts.counts.Counts.needs_flush", needs_flush)
    monkeypatch.setattr("oddpair.detectors.under_occurring.window.WEIGHT", 50_000)
    records = avoiding(8200)
    options = {"alerts": "under_occurring", "keep_duplicates": True}
    alerts, wires = compared(records, 1, batches=60, **options)
    assert any(alert["examples"] for alert in alerts)
    gathered = wires.stream(wires.plan.announcer)
    resume = gathered.transaction.read(CHECKS).resume
    assert next(gathered.journal.read(resume)).start == resume > 0


def test_the_checker_forgets_as_the_others_do():
    _, wires = compared(crowds(3000), 2, basket="tags", alerts="under_occurring", history="1d")
    assert all(counts.records < 3000 for counts in wires.counts(wires.plan.counting))
    ours, gathered = (
        wires.stream(place).transaction.read(CHECKS)
        for place in (wires.plan.checker, wires.plan.announcer)
    )
    assert ours == gathered and ours.fitted[0] > 0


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
    options = [TopOptions(**each) for each in asked]
    request = {"asked": [each.model_dump() for each in options], "is_board": False}
    found = msgspec.json.decode(wires.ask("rank", msgspec.json.encode(request)).text, type=Rankings)
    with Oddpair(**fields, alerts="none") as alone:
        alone.feed(records)
        for each, own, ranking in zip(asked, options, found.rankings, strict=True):
            assert ranking.read(own)[0] == alone.top(**each) != []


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
    for values in (wires.values[wires.plan.shards[0]], wires.journals["test.journal"]):
        assert max(map(len, values.values())) == 5001


def test_a_batch_of_large_baskets_goes_in_steps_and_only_the_last_ends_it(monkeypatch):
    """A copy that was gathered between them would lack the input's positions."""
    monkeypatch.setattr("oddpair.sequence.steps.STEP_COST", 1000)
    wires = Wires(ClusterSettings(topic="in", board_topic="none", basket="tags", **KINDS), 2)
    announcer, seen = wires.stages[wires.plan.announcer], []
    commit = announcer.commit
    announcer.commit = lambda *own: (seen.append(announcer.progress.is_partial), commit(*own))
    wires.dispatch(1, inputs(crowds(50)))
    wires.run()
    assert seen == [True] * 4 + [False]
    assert [each.key for each in wires.topics["test.control"]].count(HEAD) == 1


def test_of_two_intakes_at_once_only_one_is_counted():
    """Each cuts the input in its own way. The one that loses goes on from the other's head."""
    settings = ClusterSettings(topic="in", board_topic="none", basket="tags", **KINDS)
    messages, wires = inputs(crowds(90)), Wires(settings, 2)
    wires.dispatch(1, messages[:10])
    wires.dispatch(3, messages[35:60], run="b")  # It waits for the second, which comes too late.
    wires.run()
    wires.dispatch(2, messages[10:20])
    wires.run()
    wires.dispatch(2, messages[10:35], run="b", parent="a")
    wires.dispatch(3, messages[20:50], run="c", parent="a")
    wires.run()
    wires.dispatch(3, messages[20:30])
    wires.dispatch(4, messages[30:40])
    wires.dispatch(4, messages[50:], run="c")
    wires.run()
    written = wires.topics["test.control"]
    assert [unpacked(each.value, Head).run for each in written if each.key == HEAD] == list("aacc")
    assert {counts.records for counts in wires.counts(wires.plan.counting)} == {90}


def test_a_command_that_is_refused_changes_nothing():
    _, wires = compared(crowds(100), 1, basket="tags")
    edit = wires.ask("edit-lists", b'{"name": "mute", "entries": ["t1"]}')
    assert (edit.text, edit.is_refusal) == ("“t1” is now on the mute list.", False)
    for name, body in (
        ("mark", b'{"alert": "abcdefg", "useful": true}'),
        ("mark", b"{"),
        ("x", b""),
    ):
        assert wires.ask(name, body).is_refusal
    written = [each.key for each in wires.topics["test.control"]]
    assert written.count(keys.LIST_EDITS) == 1


def test_a_value_that_shrinks_leaves_no_parts(monkeypatch):
    monkeypatch.setattr(state, "PART", 4)
    store = lent(QuixStore(None, b""), values := Values())
    for value in (b"0123456789", b"01234567", b"", b"012"):
        store.commit({b"key": value})
        assert store.get_many([b"key", b"other"]) == [value, None]
        assert len(values) == max(1, -(-len(value) // 4))
    store.commit({}, [b"key"])
    assert not values


def test_the_streams_language_is_that_of_one_process():
    _, wires = compared(changing_language(), 3, keep_duplicates=True)
    places = wires.plan.sequencer, wires.plan.announcer
    ours, gathered = (wires.stream(place).language for place in places)
    assert ours == gathered and ours.lead > 0
