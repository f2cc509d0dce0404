"""Word pairs by scikit-learn and scipy, in memory. Each core vectorises half of the texts."""

import multiprocessing

import numpy as np
from scipy.sparse import csr_array, triu, vstack
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.peers import shared

TEXTS = shared.texts()


def vectorised(half):
    options = {"token_pattern": shared.WORD}
    if shared.SAME_WORDS:
        options = {"tokenizer": shared.tokeniser(), "token_pattern": None, "lowercase": False}
    counter = CountVectorizer(binary=True, stop_words=shared.stop_words(), dtype="i4", **options)
    return counter.fit_transform(TEXTS[half::2]), counter.get_feature_names_out().tolist()


def main():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        other = pool.apply_async(vectorised, [1])
        halves = vectorised(0), other.get()
    words = list(dict.fromkeys(halves[0][1] + halves[1][1]))
    numbers, parts = {word: number for number, word in enumerate(words)}, []
    for part, own in halves:
        columns = np.array([numbers[word] for word in own], np.int32)[part.indices]
        parts.append(csr_array((part.data, columns, part.indptr), (part.shape[0], len(words))))
    holds = vstack(parts, format="csr")
    joint = holds.T @ holds
    marginals, pairs = joint.diagonal(), (joint.nnz - len(words)) // 2
    joint.data[joint.data < 3] = 0
    joint.eliminate_zeros()
    often = triu(joint, 1)
    scores = (often.data + 1) / (marginals[often.row] / len(TEXTS) * marginals[often.col] + 1)
    best = np.argpartition(-scores, 20)[:20]
    shared.show(
        pairs,
        (
            (words[often.row[at]], words[often.col[at]], often.data[at], scores[at])
            for at in best[np.argsort(-scores[best])]
        ),
    )


main()
