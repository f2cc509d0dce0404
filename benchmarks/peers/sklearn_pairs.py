"""The peer: word pairs by scikit-learn and scipy, in memory, with oddpair's score.

    peer_sklearn.py FILE.jsonl.gz STOP_WORDS.json [--same-words]

It is timed with one quick regular expression that is close to oddpair's word rules.
`--same-words` swaps in those rules themselves, to check that the counts are then equal.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
from scipy.sparse import triu
from sklearn.feature_extraction.text import CountVectorizer

WORD = r"\b[^\W\d_]\w*(?:[&.]\w+)*"


def main(path, stop_words, same_words=False):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    options = {"token_pattern": WORD}
    if same_words:
        from tests.support.plain import plain_tokens

        options = {"tokenizer": plain_tokens, "token_pattern": None, "lowercase": False}
    left_out = ["", *json.loads(Path(stop_words).read_text())]
    vectoriser = CountVectorizer(binary=True, stop_words=left_out, dtype=np.int32, **options)
    holds = vectoriser.fit_transform(texts)
    joint = holds.T @ holds
    marginals, pairs = joint.diagonal(), (joint.nnz - joint.shape[0]) // 2
    joint.data[joint.data < 3] = 0
    joint.eliminate_zeros()
    often = triu(joint, 1)
    expected = marginals[often.row] / len(texts) * marginals[often.col]
    scores = (often.data + 1) / (expected + 1)
    words, best = vectoriser.get_feature_names_out(), np.argpartition(-scores, 20)[:20]
    for at in best[np.argsort(-scores[best])]:
        items = [words[often.row[at]], words[often.col[at]]]
        row = {"items": items, "observed": int(often.data[at]), "score": scores[at]}
        print(json.dumps(row | {"pairs": pairs}))


if __name__ == "__main__":
    main(*sys.argv[1:])
