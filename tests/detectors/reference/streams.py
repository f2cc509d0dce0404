"""Seeded streams that are dense in whatever the method treats specially."""

import random

from tests.detectors.reference.plain import DAY, Record

WINDOW = 3_600_000
START = 1_700_000_000_000


def generated(seed, size=1000):
    """Noise, a few pairs that come and go, floods, footers, short texts and edited copies."""
    rng, time = random.Random(seed), START
    # These set the clock. Until then records have no time, so nothing later is like them.
    records = [Record(START, None, (f"first{number}",)) for number in range(3)]
    topics = [[f"t{topic}x{word}" for word in range(rng.choice([2, 2, 3]))] for topic in range(7)]
    while len(records) < size:
        topic = rng.choice(topics) if rng.random() < 0.8 else [f"n{len(records)}{x}" for x in "ab"]
        share, apart = rng.choice([0.05, 0.2, 0.5, 0.9]), rng.choice([0, 0, 0.3])
        pace = WINDOW // rng.choice([8, 40, 150, 300] if time > START else [8])
        authors = rng.choice([[None], ["u0", "u1", "u2", "u3", None], *[None] * 3])
        footer = noise(rng, rng.choice([0, 0, 0, 2, 3]))
        for _ in range(rng.choice([20, 40, 110])):
            time += rng.choice([0, rng.randrange(3 * pace)])
            items = noise(rng, rng.choice([0, 1, 2, 3, 5, 6, 7]))
            if rng.random() < share:
                place = rng.randrange(len(items) + 1)
                said = [word for word in topic if rng.random() >= apart]
                items[place:place] = footer[:1] + said + footer[1:]
            if rng.random() < 0.02:
                items += rng.sample([f"w{number}" for number in range(30)], 24)
            if len(records) > 3 and rng.random() < 0.15:
                items = edited(rng, records[-min(len(records) - 3, int(500 ** rng.random()))].items)
            author = rng.choice(authors) if authors else f"u{rng.randrange(300)}"
            items = tuple(dict.fromkeys(items or noise(rng, 1)))
            records.append(Record(time, author, items, rng.random() < 0.1, rng.choice("aaaab")))
    return records


def planted(seed):
    """Short bursts of pairs with a little past, then two words that avoid each other, then a flood.

    These lie near the bounds by which the kernels pass over pairs.
    """
    rng = random.Random(seed)
    texts = [[f"b{number}x{word}" for word in range(3)] for number in range(1500)]
    for start in range(600, 1200, 20):
        burst = range(start, start + rng.randrange(4, 10))
        for number in [*burst, *rng.sample(range(3, 400), rng.randrange(8))]:
            texts[number] += [f"p{start}a", f"p{start}b"]
    for text in texts[1200:1300]:
        text += rng.choices([["left"], ["right"], ["left", "right"]], [4, 4, 1])[0]
    for text in texts[1300:]:
        text += ["flood", "warning"] * (rng.random() < 0.9)
    times = (START + max(0, number - 2) * WINDOW // 60 for number in range(len(texts)))
    return [Record(time, f"u{time}", tuple(text)) for time, text in zip(times, texts, strict=True)]


def conversation(seed, size=1500):
    """People who stay a while and take up each other's words, with crowds and floods among them."""
    rng, records = random.Random(seed), generated(seed, 3)
    subject, share, outsiders = [], 0, 0
    for number in range(3, size):
        if number % 70 == 0:
            subject = rng.choice([["ann"], ["ann"], ["@bob"], [f"s{number}a", f"s{number}b"]])
            share, outsiders = rng.choice([0.02, 0.02, 0.3, 0.6]), rng.choice([0, 0.5, 0.9])
        items, author = noise(rng, rng.choice([0, 1, 3, 5])), f"u{number // 8 + rng.randrange(60)}"
        items += [f"e{number // 4}"] * (rng.random() < 0.6)
        if rng.random() < share:
            items = rng.sample(items + subject, len(items + subject))
            author = (
                rng.choice([f"new{number}"] * 5 + ["flooder"])
                if rng.random() < outsiders
                else author
            )
        items = tuple(dict.fromkeys(items or ["hello"]))
        records.append(Record(START + number * WINDOW // 100, author, items))
    return records


def over_days(records):
    """The same records, so slowly that an original may be over a day old.

    Every tenth is replaced by many new words, so that hash tables of items have collisions.
    """
    slowed = []
    for number, record in enumerate(records):
        items = tuple(f"r{number}x{n}" for n in range(20)) if number % 10 == 9 else record.items
        slowed.append(record._replace(time=START + max(0, number - 2) * DAY // 150, items=items))
    return slowed


def noise(rng, size):
    return [f"w{int(3000 ** rng.random())}" for _ in range(size)]


def edited(rng, items):
    kept = rng.sample(items, len(items))[rng.choice([0, 0, 1, 2]) :]
    return kept + noise(rng, rng.choice([0, 0, 1, 2]))
