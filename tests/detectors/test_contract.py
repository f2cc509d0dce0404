"""What every detector must do, the manual's example among them: give the same alerts for any
batching, restart and number of shards, and a prefix of them for a prefix of the stream.
"""

import json
import random
import re
from contextlib import ExitStack, closing
from functools import cache
from itertools import pairwise

import pytest

from oddpair import Detector, Oddpair, OddpairError
from oddpair.alerting.list_files import ListFiles
from oddpair.alerting.screening import Screen
from oddpair.cluster.announcer import Announcer
from oddpair.cluster.messages import packed, unpacked
from oddpair.cluster.stages import Findings, SentSegment, Sequencer, Shard
from oddpair.counts.share import NOTHING, Share
from oddpair.detectors.registry import BUILT_IN
from oddpair.encode.encoder import Encoder
from oddpair.encode.records import from_mappings
from oddpair.pipeline import Driver, Pipeline
from oddpair.settings import Settings
from oddpair.state.scratch import ScratchStore
from tests.detectors.test_channels import floods
from tests.support.avoidance import avoiding
from tests.support.commands import ROOT
from tests.support.stories import background, burst, records_of, wave
from tests.support.tables import COLUMNS, incidents


def manuals_detector():
    example = re.search(r"```python\n(.*?)with Odd", (ROOT / "docs/detectors.md").read_text(), re.S)
    exec(example[1], defined := {})
    return defined["Milestones"](10)


def stories():
    bursts = burst(5, text="otter {} fountain"), burst(8, 60), burst(10, 60, "red panda {}", "")
    flood = burst(7, 300, "heron {} lagoon", "flooder"), burst(7.1, text="heron {} lagoon")
    return records_of(background(), *bursts, *flood, burst(9, 20, "zorblat {}"))


def campaigns():
    return records_of(
        background(),
        wave(4, 60, "win a free phone at our shop today", minutes=150),
        wave(6, 8, "cheap watches rings bags shoes hats {}", fillers=3),
        wave(8, 8, "{} https://prize.example/win"),
        burst(9, 200, "buy gold coins now please", "flooder"),
    )


def entries():
    texts = "zorblat {}", "yak{}", "{} 737", "{} https://prize.example/win"
    bursts = (burst(4 + 2 * turn, 40, text) for turn, text in enumerate(texts))
    return records_of(background(), *bursts)


def coined_late():
    yield background(120, 4, seed=1, start=720)
    yield burst(780, 12, "{} red panda", minutes=3000)


def phrases():
    return records_of(background(720, 4), burst(1, 60, "{} sea otter"), *coined_late())


CUSTOM = [manuals_detector()]
# For each kind: a stream on which it alerts early and late, and any settings that this takes.
STREAMS = {
    "surprising": (phrases, {"threshold": "phrases=10"}),
    "emerging": (stories, {}),
    "campaign": (campaigns, {}),
    "watched": (entries, {"alerts": "emerging", "watch": ROOT / "tests/support/watch.txt"}),
    "change": (incidents, {"columns": COLUMNS, "alerts": "emerging,under_occurring,ended"}),
    "under_occurring": (avoiding, {}),
    "milestone": (stories, {}),
    "emerging, by channel": (floods, {"alerts": "emerging", "by": "channel"}),
}
KINDS = [each.kind for each in (*BUILT_IN, *CUSTOM)]
pytestmark = pytest.mark.parametrize("kind", dict.fromkeys([*KINDS, *STREAMS]))


@cache
def case(kind):
    """Return the records, the settings, the detectors of the user's own, and the alerts."""
    make, options = STREAMS[kind]
    custom = [each for each in CUSTOM if each.kind == kind]
    settings = Settings(**{"alerts": "none" if custom else kind} | options)
    records = make()
    alerts = one_process(records, settings, custom)
    assert len({alert.record for alert in alerts}) > 1
    return records, settings, custom, alerts


def batches(records, settings, seed):
    cuts = sorted(random.Random(seed).sample(range(len(records)), 20)) if seed else []
    for first, end in pairwise([0, *cuts, *(cut + 1 for cut in cuts[-1:]), len(records)]):
        yield from_mappings(records[first:end], settings.fields)


def one_process(records, settings, custom, seed=0, restarts=False):
    store, alerts = ScratchStore(), []
    pipeline = Pipeline(store, settings, custom)
    for number, batch in enumerate(batches(records, settings, seed)):
        if restarts and number % 2:
            pipeline.step(batch)  # A crash loses this step.
            pipeline.close()
            pipeline = Pipeline(store, settings, custom)
        alerts += pipeline.step(batch) + pipeline.collect()
        pipeline.commit(flush=number % 5 == 4)
    with closing(pipeline):
        return alerts + pipeline.collect()


def test_any_batching(kind):
    records, settings, custom, alerts = case(kind)
    assert one_process(records, settings, custom, seed=1) == alerts


def test_any_restart(kind):
    records, settings, custom, alerts = case(kind)
    assert one_process(records, settings, custom, seed=2, restarts=True) == alerts


def test_a_prefix_gives_a_prefix(kind):
    records, settings, custom, alerts = case(kind)
    end = (alerts[0].record + alerts[-1].record) // 2
    earlier = one_process(records[:end], settings, custom)
    assert 0 < len(earlier) < len(alerts)
    assert earlier == alerts[: len(earlier)]


@pytest.mark.parametrize("size", [1, 3])
def test_any_number_of_shards(kind, size):
    records, settings, custom, expected = case(kind)
    lists, screen = ListFiles(settings).current(), Screen(settings)
    screen.use(lists)
    with ExitStack() as cleanup:

        def role(runs, share=NOTHING):
            driver = Driver(ScratchStore(), settings, runs, share, custom)
            driver.use(lists)
            return cleanup.enter_context(closing(driver))

        sequencer, announcer, alerts = role(Sequencer.runs), role(Announcer.runs), []
        shards = [role(Shard.runs, Share(number, size)) for number in range(size)]
        encoder = Encoder(settings, sequencer.identity.stop_words)
        for batch in batches(records, settings, seed=3):
            for sequenced in sequencer.segments(screen.apply(batch, encoder.encode(batch))):
                sequencer.process(sequenced)
                last = sent(SentSegment.of(sequenced)).segment()
                last.encoded = sequenced.encoded
                for follower in (*shards, announcer):
                    follower.follow(sent(sequencer.stream.watermark))
                for shard in shards:
                    shard.process(own := sent(SentSegment.of(sequenced)).segment())
                    sent(Findings([own.findings], {}, {})).add_to(last, 0, announcer.detectors)
                alerts += announcer.process(last)
        assert alerts + announcer.collect() == expected


def test_it_explains_its_own_alert(kind):
    records, settings, custom, alerts = case(kind)
    with Oddpair(detectors=custom, **settings.model_dump(exclude_unset=True)) as pairs:
        first, *_ = pairs.feed(records)
        rows = pairs.explain(*first.items[:2])
    assert json.loads(alerts[0].value) == first.model_dump(mode="json")
    assert any(
        reason.startswith(f"{kind.partition(',')[0]}: ") for row in rows for reason in row.reasons
    )


def test_no_other_detector_may_take_its_name(kind):
    twin = type("Twin", (Detector,), {"kind": kind.partition(",")[0]})()
    with pytest.raises(OddpairError, match="a `kind` of its own"):
        Oddpair(detectors=[*CUSTOM, twin])


def sent(message):
    return unpacked(packed(message), type(message))
