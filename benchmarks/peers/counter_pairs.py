"""The obvious durable way: a Counter for each batch, and one RocksDB key for each pair."""

import tempfile
from collections import Counter
from itertools import combinations

from rocksdict import Options, Rdict, WriteBatch

from benchmarks.peers import shared

BATCH = 1000


def main(folder):
    db, texts = Rdict(folder, Options(raw_mode=True)), shared.texts()
    words_of, stops, pairs = shared.tokeniser(), set(shared.stop_words()), 0
    for first in range(0, len(texts), BATCH):
        counts, batch = Counter(), WriteBatch(raw_mode=True)
        for text in texts[first : first + BATCH]:
            counts.update(combinations(sorted(set(words_of(text)) - stops), 2))
        keys = [" ".join(pair).encode() for pair in counts]
        for key, old, count in zip(keys, db.get(keys), counts.values(), strict=True):
            batch.put(key, (count + int.from_bytes(old or b"")).to_bytes(4))
            pairs += old is None
        db.write(batch)
    db.close()
    print(f'{{"pairs": {pairs}}}')


with tempfile.TemporaryDirectory() as scratch:
    main(scratch)
