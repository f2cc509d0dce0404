from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from oddpair.detectors.under_occurring.models import ridge
from oddpair.detectors.under_occurring.models.model import GapModel
from oddpair.detectors.under_occurring.models.slots import Slots
from oddpair.detectors.under_occurring.models.spelling import spelled_alike
from oddpair.detectors.under_occurring.models.vocabulary import VocabularyRule
from oddpair.detectors.under_occurring.report import CHANCE

SMALL = VocabularyRule(10, 0.9, 45)


@pytest.fixture(scope="module")
def avoiding(topics):
    data = topics(8000)
    data.flags[data.flags[:, 0], 1] = False
    return data


def test_prediction_matches_a_regression_that_leaves_the_pair_out(avoiding):
    model = GapModel(*avoiding.inputs(SMALL))
    ids = model.vocabulary.ids
    flags = avoiding.flags[:, ids]
    r, means, deviations = np.corrcoef(flags.T), flags.mean(axis=0), flags.std(axis=0)
    for a, b in list(combinations(range(45), 2))[::31]:
        rest = [k for k in range(45) if k not in (a, b)]
        weights = np.linalg.solve(r[np.ix_(rest, rest)] + ridge.RIDGE * np.eye(43), r[rest, b])
        share = means[a] * means[b] + deviations[a] * deviations[b] * r[a, rest] @ weights
        gap = model.explain(ids[a], ids[b])
        assert gap.observed == (flags[:, a] & flags[:, b]).sum()
        assert gap.predicted == pytest.approx(max(8000 * share, 0), abs=0.01)


def test_tail_and_score_are_negative_binomial(avoiding):
    def law(mean):
        return stats.nbinom(ridge.SHAPE, ridge.SHAPE / (ridge.SHAPE + mean))

    def shortfall(observed, mean):
        ratio = law(observed).logpmf(observed) - law(mean).logpmf(observed)
        return ratio if observed < mean else 0

    for gap in GapModel(*avoiding.inputs()).rank(30):
        assert gap.p_value == pytest.approx(law(gap.predicted).cdf(gap.observed))
        if gap.substitute is None:
            discount = ridge.INDEPENDENCE_WEIGHT * shortfall(gap.observed, gap.expected)
            assert gap.score == pytest.approx(shortfall(gap.observed, gap.predicted) - discount)


@pytest.mark.parametrize("limit", [1, 20, 5000])
def test_ranking_is_the_top_of_all_pairs(avoiding, limit):
    model = GapModel(*avoiding.inputs(SMALL))
    gaps = [model.explain(a, b) for a, b in combinations(model.vocabulary.ids, 2)]
    listed = [gap for gap in gaps if gap.p_value <= 0.015 and gap.score > 2]
    for are_wanted in (False, True):
        scores = sorted(gap.score for gap in listed if bool(gap.substitute) == are_wanted)
        ranked = model.rank(limit, substitutes=are_wanted)
        assert [gap.score for gap in ranked] == scores[::-1][:limit]
    assert listed


def test_a_pair_that_never_met_leads_and_alerts_with_its_topic_as_links(avoiding):
    model = GapModel(*avoiding.inputs())
    (gap,) = model.alerts(CHANCE["gap"])
    assert (set(gap.items), gap.observed, gap.substitute) == ({0, 1}, 0, None)
    assert gap.links and all(link.item < 20 for link in gap.links)
    assert model.rank(1) == [gap]
    assert model.rank(3, with_item=1)[0].items == (1, 0)


def test_two_spellings_are_listed_apart_and_do_not_alert(avoiding):
    model = GapModel(*avoiding.inputs(names={0: "defence", 1: "defense"}))
    gap = model.explain(0, 1)
    assert gap.substitute == "spelling"
    assert model.rank(1, substitutes=True) == [gap] != model.rank(1)
    assert model.alerts(CHANCE["gap"]) == []


def test_two_fillers_of_one_phrase_are_substitutes(topics, stream):
    flags, rng = topics(8000).flags, np.random.default_rng(1)
    phrase, first = rng.random(8000) < 0.1, rng.random(8000) < 0.5
    flags = np.column_stack((flags, phrase, phrase & first, phrase & ~first))
    model = GapModel(*stream(flags).inputs())
    assert model.explain(121, 122).substitute in ("context", "template")
    assert model.alerts(CHANCE["gap"]) == []


@pytest.mark.parametrize("seed", range(5))
def test_independent_items_raise_nothing(stream, seed):
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 0.7, (5000, 1)) / np.arange(2, 202)
    assert GapModel(*stream(rng.random(shares.shape) < shares).inputs()).alerts(CHANCE["gap"]) == []


@pytest.mark.parametrize(
    "pair", ["qtr/Quarter", "disclosed/undisclosed", "names/named", "canned beer/bottled beer"]
)
def test_forms_of_one_word(pair):
    assert spelled_alike(*pair.split("/"))


@pytest.mark.parametrize("pair", ["iran/iraq", "cuba/minister", "sku1041/sku1042", "a/apple"])
def test_different_words(pair):
    assert not spelled_alike(*pair.split("/"))


def test_rivals_have_the_same_neighbours_on_one_side(stream):
    rng = np.random.default_rng(0)
    texts = [rng.choice(np.arange(3, 23), 5, replace=False) for _ in range(2000)]
    texts[:400] = [np.insert(text, 2, [n % 2, 2]) for n, text in enumerate(texts[:400])]
    vocabulary = stream(np.array([np.isin(range(23), text) for text in texts])).vocabulary()
    starts = np.cumsum([0, *map(len, texts)])
    slots, at = Slots(vocabulary, lambda: [(starts, np.concatenate(texts))]), vocabulary.position
    assert slots.are_rivals(at(0), at(1)) and slots.is_in_formula(at(0))
    assert not slots.are_rivals(at(3), at(4)) and not slots.is_in_formula(at(3))
