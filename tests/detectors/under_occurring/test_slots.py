import numpy as np

from oddpair.detectors.under_occurring.models.slots import Slots
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary


def test_words_that_each_follow_a_rare_word_are_rivals_but_no_formula():
    """Words 0 and 1 follow a word from outside the vocabulary. Word 2 comes before one."""
    texts = []
    for n in range(20):
        texts += [[100 + n, 0, 3 + n], [200 + n, 1, 23 + n], [43 + n, 2, 300 + n]]
    vocabulary = ModelVocabulary(60, np.arange(63), np.array([20.0] * 3 + [1.0] * 60))
    slots = Slots(vocabulary, lambda: [(np.arange(0, 181, 3), np.ravel(texts))])
    assert slots.are_rivals(0, 1)
    assert not slots.are_rivals(0, 2)
    assert not slots.is_in_formula(0)
