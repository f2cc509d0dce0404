"""Phrases by gensim, which has no way to learn them on two cores."""

from gensim.models.phrases import Phrases

from benchmarks.peers import phrases, shared

counts = Phrases(map(shared.tokeniser(), shared.texts()), delimiter=" ").vocab
bigrams = ((*key.split(" "), count) for key, count in counts.items() if " " in key)
phrases.show(bigrams, {key: count for key, count in counts.items() if " " not in key})
