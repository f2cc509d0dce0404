"""The similar texts of docs/methods/stories.md, over lists and sets, for uninflected words."""

from bisect import bisect_right
from itertools import groupby
from math import exp, hypot, log, prod, sqrt
from statistics import mean


class Text:
    """The test of a stream's last record."""

    def __init__(self, stream):
        self.stream, self.records, self.options = stream, stream.records, stream.options
        self.number, self.earliest = stream.last, stream.first_within(4)
        self.words = [
            word
            for word in self.records[-1].items
            if word not in self.options.muted and stream.last in stream.uses[word]
        ]

    def idf(self, word, number):
        return log((number + 1000) / (bisect_right(self.stream.holders[word], number) + 2))

    def norm(self, number):
        return hypot(*(self.idf(word, number) for word in self.records[number].items))

    def product(self, words):
        return sum(self.idf(word, self.number) ** 2 for word in words)

    def uses(self, word, most):
        return [each for each in self.stream.holders[word][-most - 1 : -1] if each >= self.earliest]

    def rate(self, word):
        uses = self.uses(word, 8)
        return len(uses) / (self.number - (uses[0] if len(uses) == 8 else self.earliest) + 50)

    def neighbours(self):
        """The 12 nearest, one for each other author, newest first: number, cosine, shared words."""
        shared, nearest = {}, {}
        for word in self.words:
            for number in self.uses(word, 64):
                shared.setdefault(number, []).append(word)
        unheard = {self.records[-1].author, *self.options.muted_authors} - {None}
        for cosine, number in sorted(
            (self.product(words) / self.norm(self.number) / self.norm(number), number)
            for number, words in shared.items()
            if len(words) > 1 and self.records[number].author not in unheard
        ):
            if cosine >= 0.22:
                nearest[self.records[number].author or number] = number, cosine, shared[number]
        return sorted(sorted(nearest.values(), key=lambda each: each[1])[-12:], reverse=True)

    def precedents(self, words):
        past = self.records[self.stream.oldest : self.earliest]
        shares = (set(self.words).intersection(record.items) for record in past)
        least = self.product(words) - 1e-9
        return sum(len(share) > 1 and self.product(share) >= least for share in shares)

    def evidence(self, neighbours):
        seen, newer, window = set(self.records[-1].items), self.records[-1], self.options.window
        for number, cosine, words in neighbours:
            record = self.records[number]
            runs = [len(list(run)) for old, run in groupby(record.items, seen.__contains__) if old]
            fresh = len(set(record.items) - seen) / max(1, len(record.items) - 2)
            weight = min(1, cosine / 0.5) * min(1, fresh / 0.75) * sqrt(2 / len(words))
            weight *= (max(runs) < 5) / sqrt(1 + (self.records[-1].time - record.time) / window)
            if not record.author:
                weight *= min(1, 0.15 + 0.85 * (newer.time - record.time) / (0.05 * window))
            rate = (self.precedents(words) + 0.3) / (self.earliest - self.stream.oldest + 1)
            rate += 0.1 * prod(map(self.rate, words))
            yield weight * log(1 + 1 / (rate * (self.number - self.earliest + 50)))
            seen, newer = seen.union(record.items), record

    def familiarity(self, number):
        words = self.records[number].items
        return mean(exp(-((self.idf(word, number) - 7.5) ** 2) / 2) for word in words)

    def finding(self):
        """Return the strength and the supporting records, or None if there are too few."""
        record = self.records[-1]
        is_warm = record.time >= self.records[0].time + 2 * self.options.window
        if not is_warm or record.author in self.options.muted_authors:
            return None
        neighbours = self.neighbours() if self.stream.participant_weight == 1 else []
        numbers, each = [number for number, *_ in neighbours], list(self.evidence(neighbours))
        support = [number for number, nats in zip(numbers, each, strict=True) if nats > 0.6]
        if not support:
            return None
        familiar = mean(map(self.familiarity, [self.number, *numbers]))
        total = 2.6 * exp(2.5 * (familiar - 0.41)) * sum(each)
        strength = total - 8 if len(support) > 1 else min(0.95 * total - 8, 0.95 * 11.5)
        return strength, [self.number, *support]
