"""Phrases by NLTK's collocations, which have no way to count on two cores."""

from nltk.collocations import BigramCollocationFinder

from benchmarks.peers import phrases, shared

finder = BigramCollocationFinder.from_documents(map(shared.tokeniser(), shared.texts()))
phrases.show(((*pair, count) for pair, count in finder.ngram_fd.items()), finder.word_fd)
