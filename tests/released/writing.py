"""How the archives here were written. Run it with the released version of oddpair on the path:

    python tests/released/writing.py tests/released/format-2.tar.gz

An archive holds `state`, which has had the first `COUNTED` lines of `records.jsonl`, and
`unsent.jsonl`, the alerts that still wait in it. Never write one again: add one for a new format.
"""

import json
import os
import random
import sys
import tarfile
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

SETTINGS = {
    "text": "text",
    "columns": "a,b,c",
    "basket": "basket",
    "relations": "words,phrases,trigrams,columns,triples,basket",
    "language": "none",
    "stop_words": "the,of",
}
HISTORY = {"format-2.tar.gz": {"history": "1d"}}
"""What an archive adds to those. Its first day is forgotten within its tail."""
FOLDED, COUNTED, ALL = 1200, 1500, 2200
COPIES = {400: 390, 1450: 1440, 1510: 1490}
"""Each of these records repeats the text of an earlier one."""
STORIES = {"otter fountain": 900, "zebra volcano": 1498, "walrus parade": 1900}


def generated(number, rng):
    words = [f"w{int(400 ** rng.random()) + 20}" for _ in range(8)]
    words.insert(rng.randrange(9), rng.choice(["the", "of", "."]))
    if rng.random() < 0.25:
        words.insert(0, "first{0} second{0}".format(number * 8 // ALL))
    for story, start in STORIES.items():
        if start <= number < start + 24 and number % 2:
            words = [story.split()[0], *words, story.split()[1]]
    kind = rng.randrange(12)
    return {
        "id": number,
        "time": (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=2 * number)).isoformat(),
        "author": f"u{rng.randrange(900)}",
        "text": " ".join(words),
        "a": [f"p{kind}"],
        "b": [f"q{kind if rng.random() < 0.6 else rng.randrange(12)}"],
        "c": [f"r{rng.randrange(5)}" for _ in range(rng.randrange(3))],
        "basket": [f"t{rng.randrange(30 + number // 100)}" for _ in range(rng.randrange(5))],
    }


def write_state(folder, records, settings):
    """Fold the first records, and leave the others as a tail of large and small entries."""
    from oddpair.engine import Engine
    from oddpair.items.records import from_mappings
    from oddpair.store.rocks import RocksStore
    from oddpair.streams.outbox import Outboxes

    from oddpair.settings import Settings

    settings, store = Settings(**settings), RocksStore.writer(folder)
    engine = Engine(store, settings)
    outboxes, start = Outboxes(engine), 0
    for end in (700, FOLDED, 1300, 1480, *range(1481, COUNTED + 1)):
        raised = engine.step(from_mappings(records[start:end], settings.fields))
        outboxes.add(raised + engine.collect(), [])
        if end <= FOLDED:
            outboxes.alerts.acknowledge(outboxes.alerts.sent + len(outboxes.alerts.unsent))
        engine.commit(fold=end <= FOLDED)
        start = end
    assert not engine.is_folded
    return [letter.value for letter in outboxes.alerts.unsent]


def without_owner(member):
    is_log = Path(member.name).name == "LOG"  # It names this machine.
    return None if is_log else member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    rng = random.Random(1)
    records = [generated(number, rng) for number in range(ALL)]
    for copy, original in COPIES.items():
        records[copy] = records[original] | {"id": copy, "time": records[copy]["time"]}
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[1], "x:gz") as archive:
        os.chdir(scratch)
        settings = SETTINGS | HISTORY.get(Path(sys.argv[1]).name, {})
        unsent = write_state(Path("state"), records[:COUNTED], settings)
        Path("unsent.jsonl").write_bytes(b"".join(line + b"\n" for line in unsent))
        Path("records.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
        for name in ("state", "records.jsonl", "unsent.jsonl"):
            archive.add(name, filter=without_owner)
