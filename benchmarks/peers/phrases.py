"""Scoring the counts of a library that finds phrases."""

from heapq import nlargest
from operator import itemgetter

from benchmarks.peers import shared


def show(bigrams, unigrams):
    """Take (word, word, count) for every adjacent pair, and each word's count."""
    stops, slots, kept = set(shared.stop_words()), 0, []
    for first, second, count in bigrams:
        if first and second:
            slots += count
            if first not in stops and second not in stops:
                kept.append((first, second, count))
    share = slots / (sum(unigrams.values()) - unigrams.get("", 0)) ** 2
    scored = (
        (first, second, count, (count + 1) / (unigrams[first] * unigrams[second] * share + 1))
        for first, second, count in kept
        if count >= 3
    )
    shared.show(len(kept), nlargest(20, scored, itemgetter(3)))
