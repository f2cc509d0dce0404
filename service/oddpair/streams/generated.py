"""The demo's stream: a made-up town's comments, with phrases, stories and a gap planted in them."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

PHRASES = ("Quarry Lane", "farmers market", "night bus", "Copperfield Park", "paddle steamer")
STORIES = (
    (26, ("bridge", "closed", "crack")),
    (41, ("bakery", "fire", "smoke")),
    (59, ("otter", "fountain", "spotted")),
)
"""The hour when each breaks, and its words."""
GAP = ("mayor", "audit")
"""Two words of the town hall's business that nobody writes together."""

_TOWN_HALL = """mayor audit budget tax vote minutes contract tender treasurer clerk ward committee
election grant deficit planning permit hearing motion agenda"""
_THINGS = """bridge bakery fountain library school river harbour council ferry garden museum station
cinema playground cafe clinic orchard tower theatre pool canal square chapel workshop stadium
meadow bookshop gallery tunnel pier mill allotment nursery hotel garage forest castle beach"""
_QUALITIES = """quiet busy lovely crowded closed open cheap noisy tidy cold sunny windy empty bright
muddy friendly slow charming dull festive damp warm shabby grand peaceful lively foggy"""
_COMPANY = """dog bike umbrella camera sandwich kite neighbour cousin guitar notebook picnic map
scooter coffee ticket newspaper football telescope suitcase toddler flask sketchbook radio"""
_SENTENCES = (
    "the {0} was so {q} when we were there with our {c}, and then {1} was {r}",
    "is the {0} as {q} as the {1}? my {c} and my {d} are {r} about it",
    "to the {0} with a {c} and a {d}, very {q}, but the {1} is more {r}",
    "{q} at the {0} again, {r} by the {1}, and no {c} or {d}",
)
_START = datetime(2024, 5, 6, tzinfo=UTC)
_PER_HOUR = 200


def comments(hours: int = 72, seed: int = 0) -> Iterator[dict[str, str | int]]:
    rng = random.Random(seed)
    things, qualities, company = _THINGS.split(), _QUALITIES.split(), _COMPANY.split()
    for number in range(hours * _PER_HOUR):
        hour = number / _PER_HOUR
        places = rng.sample(things, 2)
        if rng.random() < 0.03:
            places[0] = rng.choice(PHRASES)
        (q, r), (c, d) = rng.sample(qualities, 2), rng.sample(company, 2)
        text = rng.choice(_SENTENCES).format(*places, q=q, r=r, c=c, d=d)
        for breaks, words in STORIES:
            if breaks <= hour < breaks + 0.75 and rng.random() < 0.1:
                text = f"{', '.join(rng.sample(words, len(words)))}! {text}"
        if rng.random() < 0.12:
            text = f"{text}. And then there is all this: {', '.join(_town_hall(rng))}"
        yield {
            "id": number + 1,
            "time": (_START + timedelta(hours=hour)).isoformat(timespec="seconds"),
            "author": f"user{rng.randrange(3000)}",
            "text": text,
        }


def _town_hall(rng: random.Random) -> list[str]:
    words = rng.sample(_TOWN_HALL.split(), 6)
    return _town_hall(rng) if set(GAP).issubset(words) else words
