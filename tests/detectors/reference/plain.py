"""The method of docs/methods/emerging.md over lists and sets. It imports nothing of oddpair.

A record is known by its number among the counted records. Nothing here is pruned or cached.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import combinations, groupby, pairwise
from math import inf, lgamma, log, log2, sqrt
from statistics import pstdev
from typing import NamedTuple

DAY = 86_400_000


class Record(NamedTuple):
    time: int
    author: str | None
    items: tuple[str, ...]
    """Distinct, in the order of the text."""
    has_link: bool = False
    category: str = "a"

    @property
    def longest_short_text(self):
        return 0 if self.has_link else 4 if self.author else 3


class Options(NamedTuple):
    window: int
    sight: int
    """How many records back the recent past reaches."""
    floor: float = 2.0
    muted: frozenset[str] = frozenset()
    muted_authors: frozenset[str] = frozenset()
    watched: frozenset[str] = frozenset()


class Finding(NamedTuple):
    strength: float
    evidence: float
    witnesses: list[int]
    total: int


class Stream:
    """The counted records. Its methods are about the last one."""

    def __init__(self, options):
        self.options = options
        self.records = []
        self.holders = defaultdict(list)
        self.uses = defaultdict(list)
        """The holders in which the item is no repeat."""
        self.last_posts = []
        self.weights = {}

    def add(self, record):
        """Count a record and return None, or return the number of the record that it copies."""
        original = self.original_of(record)
        if original is None:
            self.records.append(record)
            self.last_posts.append(self.last_post())
            for item in record.items:
                if not self.is_repeat(item):
                    self.uses[item].append(self.last)
                self.holders[item].append(self.last)
        return original

    def last_post(self):
        """The author's previous record within six hours, or -1."""
        record = self.records[-1]
        for number in reversed(range(self.last) if record.author else []):
            if self.records[number].author == record.author:
                return number if record.time - self.records[number].time <= DAY / 4 else -1
        return -1

    def is_repeat(self, item):
        latest = since(self.holders[item][-8:], max(self.oldest, self.last - 500))
        own = [each for each in latest if self.records[each].author == self.records[-1].author]
        return self.last_posts[-1] >= 0 and len(own) >= 2

    def is_newcomer(self, number):
        return self.last_posts[number] < self.oldest

    @property
    def participant_weight(self):
        step = 2 ** int(log2(max(1, (self.last - self.oldest) // 5)))
        end = self.last - self.last % step
        sample = range(max(0, end - 4 * step) if self.oldest else 0, end)
        if sample not in self.weights:
            self.weights[sample] = self.weight_in(sample)
        return self.weights[sample]

    def weight_in(self, sample):
        later = sample[len(sample) // 2 :]
        participants = sum(self.last_posts[number] in sample for number in later)
        soon, by_chance, rare = 0, 0, 0
        for item in {item for number in sample for item in self.records[number].items}:
            holders = [number for number in self.holders[item] if number in sample]
            for one, other in pairwise(holders if len(holders) <= 6 else []):
                author = self.records[one].author
                if not author or author != self.records[other].author:
                    soon += other - one <= len(sample) / 100
                    by_chance, rare = by_chance + len(holders) / 100, rare + 1
        sizes = [len(self.records[number].items) for number in sample] or [9]
        is_uneven = pstdev(log(1 + size) for size in sizes) >= 0.47
        is_casual = sum(size <= 3 for size in sizes) / len(sizes) >= (0.15 if is_uneven else 0.5)
        has_regulars = 3 * participants > len(later)
        has_echo = soon > 1.2 * by_chance + 2 * sqrt(by_chance) + 3
        is_talk = has_echo and (has_regulars or (is_casual and rare >= 0.1 * len(sample)))
        if not (is_talk or (has_regulars and is_casual and len(sample) < 4096)):
            return 1
        authors = {self.records[number].author or number for number in sample}
        return min(1, max(0.15, 30 / len(authors)))

    def crowd(self, weights, are_new, participant_weight, favours_newcomers=True):
        """The effective count of records with these weights."""
        if participant_weight >= 1:
            return sum(weights)
        from_outside = (sum(are_new) / len(are_new) - 0.45) / 0.25
        factor = min(1, max(participant_weight, from_outside))
        return sum(
            own * (1 if new and favours_newcomers else factor)
            for own, new in zip(weights, are_new, strict=True)
        )

    def spacing(self, record, newer):
        sample = [self.records[each].author for each in range(self.last, self.oldest - 1, -32)[:16]]
        if not newer or record.author or 2 * sum(map(bool, sample)) > len(sample):
            return 1
        return 1 / 3 + 2 / 3 * min(1, (newer[-1].time - record.time) / (self.options.window / 20))

    def original_of(self, record):
        def latest(item):
            return [
                number
                for number in self.holders[item][::-1][:8]
                if len(self.records) - number <= self.options.sight
                and record.time - self.records[number].time <= DAY
            ]

        rarest = sorted(filter(latest, record.items), key=lambda item: len(self.holders[item]))[:3]
        compared = (number for item in rarest for number in latest(item))
        return next(
            (number for number in compared if is_duplicate(record, self.records[number])), None
        )

    @property
    def last(self):
        return len(self.records) - 1

    @property
    def oldest(self):
        """The first record of the recent past."""
        return max(0, self.last - self.options.sight)

    def first_within(self, windows):
        """The first record of the last so many windows, and of the last quarter of the stream."""
        since = self.records[-1].time - windows * self.options.window
        numbers = range(max(self.oldest, self.last - self.last // 4), self.last + 1)
        return next(number for number in numbers if self.records[number].time >= since)

    def findings(self):
        """Return each word and pair of the last record that is stronger than its floor."""
        record, options = self.records[-1], self.options
        is_warm = record.time >= self.records[0].time + 2 * options.window
        if not is_warm or record.author in options.muted_authors:
            return {}
        earliest, found = self.first_within(4), {}
        for pair in combinations(self.paired_items(earliest), 2):
            rarer, commoner = sorted(pair, key=lambda item: len(self.holders[item]))
            floor = min(options.floor, 6) if options.watched.intersection(pair) else options.floor
            finding = Pair(self, rarer, commoner, earliest).strongest()
            if finding and finding.strength > floor:
                found[rarer, commoner] = finding
        for word in self.used_items():
            floor = min(options.floor, 6) if word in options.watched else options.floor
            if finding := Word(self, word).strongest(floor):
                found[(word,)] = finding
        return found

    def used_items(self):
        unmuted = (item for item in self.records[-1].items if item not in self.options.muted)
        return [item for item in unmuted if self.last in self.uses[item][-1:]]

    def paired_items(self, earliest):
        """The 16 items whose last three records came most unusually close together."""

        def usual(item):
            holders = self.uses[item]
            is_watched = item in self.options.watched
            return 0 if is_watched else len(holders) * (self.last - holders[-3] + 50)

        items = [item for item in self.used_items() if len(since(self.uses[item], earliest)) >= 3]
        return sorted(items, key=usual)[:16]


class Pair:
    """The test of two items of a stream's last record."""

    def __init__(self, stream, rarer, commoner, earliest):
        self.stream, self.records, self.options = stream, stream.records, stream.options
        self.rarer, self.commoner, self.earliest = rarer, commoner, earliest
        self.of_rarer, self.of_commoner = stream.uses[rarer], stream.uses[commoner]
        self.joint = sorted(set(self.of_rarer) & set(self.of_commoner))
        with_repeats = set(stream.holders[rarer]) & set(stream.holders[commoner])
        total, sizes = len(with_repeats), [len(stream.holders[each]) for each in (rarer, commoner)]
        repeats = sizes[0] - len(self.of_rarer), sizes[1] - len(self.of_commoner)
        if 2 * repeats[0] > sizes[0] and 2 * repeats[1] > sizes[1]:
            total = max(total - min(repeats), len(since(self.joint, stream.oldest)))
        self.total = min(total, len(self.of_rarer), len(self.of_commoner))
        self.weight = stream.participant_weight
        # A span covers at most the last 64 records of each item.
        self.reach = max(held[-64] if len(held) >= 64 else 0 for held in self.both_holders)
        self.trials = log(len(self.records) / 10_000)

    @property
    def both_holders(self):
        return self.of_rarer, self.of_commoner

    def strongest(self):
        witnesses = self.witnesses()
        if len(witnesses) < 3:
            return None
        voices = [self.voice(number, witnesses[:place]) for place, number in enumerate(witnesses)]
        are_new = list(map(self.stream.is_newcomer, witnesses))
        sizes = range(3, len(witnesses) + 1)
        counts = [self.stream.crowd(voices[:size], are_new[:size], self.weight) for size in sizes]
        findings = list(map(self.span, (witnesses[:size] for size in sizes), counts))
        findings.append(self.surge(witnesses, max(0, counts[-1] - 2) / (len(voices) - 2)))
        # Rounded, so that the shortest of equally strong spans wins.
        return max(filter(None, findings), key=lambda finding: round(finding.strength, 9))

    def witnesses(self):
        """Newest first."""
        found, authors = [], set(self.options.muted_authors)
        for number in reversed(since(self.joint, max(self.earliest, self.reach))):
            author = self.records[number].author
            if author is None or author not in authors:
                found.append(number)
                authors.add(author)
        return found[:32]

    def voice(self, number, newer_numbers):
        record, newer = self.records[number], [self.records[each] for each in newer_numbers]
        if any(passages(record, self.rarer) & passages(each, self.rarer) for each in newer):
            return 0
        voice, others = 1, set(record.items) - {self.rarer, self.commoner}
        new = others.difference(*(each.items for each in newer))
        if others and len(record.items) > record.longest_short_text:
            voice = min(1, len(new) / len(others) / 0.75)
        if self.weight < 1:
            voice = min(voice, variety(record, new))
        return voice * self.stream.spacing(record, newer)

    def crowd_needed(self, witnesses):
        """In a conversation, the effective count that the usual strength takes."""
        texts = [self.records[number].items for number in witnesses]
        adjacent = sum(
            abs(text.index(self.rarer) - text.index(self.commoner)) == 1 for text in texts
        )
        is_common = len(self.of_commoner) > self.stream.last / 100
        return 11 if is_common or adjacent > 2 / 3 * len(texts) else 4.5

    def span(self, witnesses, voices):
        start, window = witnesses[-1], self.options.window
        earlier = self.total - len(since(self.joint, start))
        is_new = all(
            self.stream.holders[item][0] == start
            and self.stream.holders[item] == self.stream.uses[item]
            for item in (self.rarer, self.commoner)
        )
        expected = (earlier + (0.1 if is_new else 1)) * (len(self.records) - start + 50) / start
        length = self.records[-1].time - self.records[start].time
        habit = self.habit(start, min(window, 2 * length + window / 20))
        count = voices - max(1, habit - 1)
        evidence = count * log(1 + 1 / expected)
        strength = evidence - self.trials - 3 * log(1 + length / window)
        if self.weight < 1:
            strength = min(strength, 11.5 * voices / self.crowd_needed(witnesses))
        return Finding(min(strength, self.lately(start)), evidence, witnesses, self.total)

    def habit(self, start, stretch):
        """The most records before `start` in a stretch of time. One author's run counts once."""
        searched = max(self.stream.oldest, self.of_rarer[-256:][0])
        heard = self.unmuted(since(self.joint, searched))
        runs = groupby(reversed(heard), lambda number: self.records[number].author or number)
        newest_of_runs = [next(run) for _, run in runs]
        earlier = [number for number in reversed(newest_of_runs) if number < start]
        return len(self.fullest(earlier, stretch))

    def lately(self, start):
        """How far the items go together over a span and 50 records before it."""
        return self.together(max(start - 50, self.stream.oldest, self.reach))

    def together(self, first):
        a, b, both = (len(since(held, first)) for held in (*self.both_holders, self.joint))
        return log_likelihood_ratio(both, a, b, len(self.records) - first)

    def surge(self, witnesses, average_voice):
        """The test of a whole window's count."""
        first = self.stream.first_within(1)
        count, size = len(since(self.joint, first)), len(self.records) - first
        if count < 32 or not average_voice or not self.is_surge_due(first):
            return None
        heard = self.unmuted(since(self.joint, self.stream.oldest))
        voices = self.authors(since(heard, first)) * average_voice
        usual = (self.total - count + 1) * size / first
        fullest = self.fullest([number for number in heard if number < first], self.options.window)
        mean = max(usual, self.authors(fullest))
        evidence = 0
        if voices > mean:
            evidence = log_mass(voices, voices, shape=10) - log_mass(voices, mean, shape=10)
        if count >= 0.8 * max(len(since(held, first)) for held in self.both_holders):
            together = inf
        else:
            together = self.together(first) if self.lately(self.earliest) >= 3 else 0
        strength = min(
            evidence - self.trials, together, 11.5 * voices / 11 if self.weight < 1 else inf
        )
        return Finding(strength, evidence, witnesses, self.total)

    def is_surge_due(self, first):
        """At every 16th record of the rarer item, and more seldom if that is common."""
        held = len(self.of_rarer)
        usual = held / len(self.records) * (self.stream.last - first)
        return held % 2 ** int(log2(max(16, usual / 16, sqrt(held) / 2))) == 0

    def unmuted(self, numbers):
        muted = self.options.muted_authors
        return [number for number in numbers if self.records[number].author not in muted]

    def authors(self, numbers):
        return len({self.records[number].author or number for number in numbers})

    def fullest(self, numbers, stretch):
        """The most of these ascending records that lie within a stretch of time."""
        times = [self.records[number].time for number in numbers]
        first, best = 0, []
        for last, time in enumerate(times):
            while time - times[first] > stretch:
                first += 1
            best = max(best, numbers[first : last + 1], key=len)
        return best


class Word:
    """The test of one item of a stream's last record."""

    def __init__(self, stream, word):
        self.stream, self.records, self.word = stream, stream.records, word
        self.uses, self.weight = stream.uses[word], stream.participant_weight

    def strongest(self, floor):
        best, tried = None, 0
        for witnesses, weights, are_new in self.spans():
            start = witnesses[-1]
            count, records = len(witnesses), self.stream.last - start + 1
            if count < 6 or not self.stands_out(count, start):
                continue
            evidence = log_mass(count, count, 10) - log_mass(count, self.expected(start), 10)
            loudness = min(3, (count / (records + 20) / 0.1) ** 2) if self.weight < 1 else 1
            is_unusual = count >= min(0.15 * records, 16 * self.expected(start))
            weight = 1 if self.word.startswith("@") else self.weight * loudness
            crowd = self.stream.crowd(weights, are_new, weight, is_unusual)
            raiders = sum(map(self.is_raider, witnesses))
            crowd = max(crowd, raiders / 2) if raiders >= 0.8 * count else crowd
            strength = min(evidence, 11.5 * crowd / 11)
            if strength <= max(floor, tried):
                continue
            tried, rivals = 2 ** (1 / 8) * strength, self.rivals(start)
            is_varied = sum(weight > 0.25 for weight in weights) > count / 3
            may_recur = self.weight < 1 and is_varied
            if rivals is None or (may_recur and rivals <= min(3, 12 * count / records)):
                best = Finding(strength, evidence, witnesses, len(self.uses))
        return best

    def is_raider(self, number):
        record = self.records[number]
        is_short = len(record.items) <= record.longest_short_text
        return bool(record.author) and is_short and self.stream.is_newcomer(number)

    def starts(self):
        """The latest uses, for as long as they come at twice the usual rate."""
        latest = since(self.uses[-256:], self.stream.first_within(1 if self.weight < 1 else 2))
        for count, start in enumerate(reversed(latest), 1):
            if 6 <= count < 2 * self.expected(start):
                return
            yield start

    def expected(self, start):
        return (self.uses.index(start) + 1) / start * (self.stream.last - start + 51)

    def stands_out(self, count, start):
        is_dense = count >= 0.15 * (self.stream.last - start)
        return count >= self.expected(start) * (4 if is_dense else 10)

    def spans(self):
        """Each author's latest use, its weight, and whether they were new at their first."""
        numbers, newer, weights, are_new = [], [], [], {}
        for number in self.starts():
            record = self.records[number]
            if record.author in self.stream.options.muted_authors:
                continue
            is_known = (record.author or number) in are_new
            are_new[record.author or number] = self.stream.is_newcomer(number)
            if not is_known:
                numbers, weights = [*numbers, number], [*weights, self.weight_of(record, newer)]
                newer.append(record)
                yield numbers, weights, list(are_new.values())

    def weight_of(self, record, newer):
        if any(passages(record, self.word) & passages(each, self.word) for each in newer[-8:]):
            return 0
        others = set(record.items) - {self.word}
        new = others.difference(*(each.items for each in newer))
        weight = variety(record, new)
        if len(record.items) > record.longest_short_text:
            weight = min(weight, 2 * len(new) / max(1, len(others)))
        return weight * self.stream.spacing(record, newer)

    def rivals(self, start):
        """How many earlier bursts were as large in as short a time, or None if none came near."""
        began, count = self.records[start].time, len(since(self.uses, start))
        length = self.records[-1].time - began + self.stream.options.window / 100
        earlier = [number for number in since(self.uses, self.stream.oldest) if number < start]
        times = [self.records[number].time for number in earlier]
        sizes = [
            (time, sum(other <= time + length for other in times[at:]))
            for at, time in enumerate(times)
        ]
        if not (near := [time for time, size in sizes if size >= 2 / 3 * count]):
            return None
        if began - near[-1] < 3 * length:
            return inf
        equal = [*(time for time, size in sizes if size >= count), began]
        return sum(later - time > 3 * length for time, later in pairwise(equal))


def variety(record, new_words):
    is_short = len(record.items) <= record.longest_short_text
    return min(1, max(len(new_words) / 3, 0.2 * is_short))


def is_duplicate(record, other):
    shared = len(set(record.items) & set(other.items))
    is_alike = 2 * shared / (len(record.items) + len(other.items)) >= 0.8
    is_own = record.author is not None and record.author == other.author
    is_long = shared > record.longest_short_text
    return is_alike and record.category == other.category and (is_own or is_long)


def since(numbers, first):
    """Of ascending numbers."""
    return numbers[bisect_left(numbers, first) :]


def passages(record, word):
    runs = (record.items[start : start + 5] for start in range(len(record.items) - 4))
    return {run for run in runs if word in run}


def log_mass(count, mean, shape):
    """The logarithm of a negative binomial's probability."""
    ways = lgamma(count + shape) - lgamma(count + 1) - lgamma(shape)
    return ways + shape * log(shape / (shape + mean)) + count * log(mean / (shape + mean))


def log_likelihood_ratio(both, a, b, n):
    """Of a 2×2 table against independence, or 0 unless its items attract each other."""
    if both * n <= a * b:
        return 0
    cells = [(both, a, b), (a - both, a, n - b), (b - both, n - a, b)]
    cells.append((n - a - b + both, n - a, n - b))
    return sum(seen * log(seen * n / (row * column)) for seen, row, column in cells if seen)
