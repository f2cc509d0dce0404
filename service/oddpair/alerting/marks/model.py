"""A logistic regression of a reader's marks, which scales the strength of findings."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from statistics import fmean, quantiles
from typing import NamedTuple

from oddpair.alerting.marks.features import STYLE, Features

LEAST_FACTOR, MOST_FACTOR = 1 / 8, 2.0
_WORD_SCALE, _STYLE_SCALE = 2.5, 3.0
_RARE_WORD_WEIGHT = 0.5
_UNMARKED_WEIGHT, _MOST_WEIGHT = 0.25, 8.0
_RATE, _DECAY, _PASSES = 0.3, 0.01, 8
_FOLDS = 3
_PRIOR_WEIGHT = 0.5
"""Log odds of the verdicts' own counts weigh this much, as the regression's are shrunk too."""
_SLACK = 1.5
"""Without a budget to spend, even the best alerts may be marked down by so many log odds."""


class Lesson(NamedTuple):
    """One example for the model. `useful` is None for an alert that the reader left unmarked."""

    features: Features
    useful: bool | None


class Preferences:
    """What some marks teach, as a factor for the strength of any finding."""

    def __init__(self, lessons: Sequence[Lesson], *, has_budget: bool) -> None:
        self._regression, self._mean = _Regression(lessons), 1.0
        self._bounds = 0.0, math.inf
        self._offset = _offset(lessons, 0.0 if has_budget else _SLACK)
        # The usual alert should gain nothing, or a budget's threshold would lag behind for days.
        self._mean = max(1.0, fmean(self.factor(features) for features, _ in lessons))
        if not any(useful is False for _, useful in lessons):
            # Nothing may lose yet. Under a budget, one finding's gain would be another's loss.
            self._bounds = 1.0, 1.0 if has_budget else math.inf

    def factor(self, features: Features) -> float:
        """Return the odds that a finding is useful, within bounds."""
        odds = math.exp(min(10.0, self._regression.log_odds(features) - self._offset))
        factor = min(MOST_FACTOR, max(LEAST_FACTOR, odds)) / self._mean
        least, most = self._bounds
        return min(most, max(least, factor))


class _Regression:
    """It has no intercept, and each verdict weighs half of the whole.

    An unmarked alert is half of each. So a reader who marks only noise, or mostly, does not teach
    that everything is noise.
    """

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        from river import linear_model, optim  # Slow to import, and most streams have no marks.

        styled = [features for features, _ in lessons if STYLE[0] in features]
        self._usual = {key: fmean(each.get(key, 0) for each in styled) for key in STYLE if styled}
        self._word_weights = _word_weights(lessons)
        model = linear_model.LogisticRegression(optim.SGD(_RATE), l2=_DECAY, intercept_lr=0.0)
        for features, label, weight in [*self._examples(lessons)] * _PASSES:
            model.learn_one(features, label, w=weight)
        self._weights = dict(model.weights)

    def log_odds(self, features: Features) -> float:
        scaled = self._scaled(features).items()
        return math.fsum(self._weights.get(key, 0.0) * value for key, value in scaled)

    def _examples(
        self, lessons: Sequence[Lesson]
    ) -> Iterator[tuple[dict[Hashable, float], bool, float]]:
        weighted = [
            (self._scaled(features), label, _UNMARKED_WEIGHT if useful is None else 1.0)
            for features, useful in lessons
            for label in ((False, True) if useful is None else (useful,))
        ]
        totals = [sum(own for _, label, own in weighted if label == each) for each in (False, True)]
        for features, label, weight in weighted:
            yield features, label, weight * min(_MOST_WEIGHT, fmean(totals) / totals[label])

    def _scaled(self, features: Features) -> dict[Hashable, float]:
        """Give the words a vector of fixed length, and centre the style on that of the lessons."""
        words = {
            key: value * self._word_weights.get(key, _RARE_WORD_WEIGHT)
            for key, value in features.items()
            if key not in STYLE
        }
        scale = _WORD_SCALE / (math.hypot(*words.values()) or 1.0)
        scaled: dict[Hashable, float] = {key: scale * value for key, value in words.items()}
        for key in self._usual.keys() & features.keys():
            scaled[key] = _STYLE_SCALE * (features[key] - self._usual[key])
        return scaled


def _word_weights(lessons: Sequence[Lesson]) -> Features:
    """A word counts for little if alerts of every verdict have it, or only one alert does."""
    sizes = Counter(useful for _, useful in lessons)
    holders = Counter((key, useful) for features, useful in lessons for key in features)
    weights = {}
    for key, count in Counter(key for features, _ in lessons for key in features).items():
        shares = [holders[key, useful] / size for useful, size in sizes.items()]
        everywhere = min(shares) if len(shares) > 1 else 0.0
        weights[key] = 1 - math.sqrt(everywhere) if count > 1 else _RARE_WORD_WEIGHT
    return weights


def _offset(lessons: Sequence[Lesson], slack: float) -> float:
    """Return the log odds at which a finding keeps its strength, by cross-validation.

    That is halfway between useful alerts and noise: the commoner verdict has more words, so a new
    alert shares more with it by chance alone. It is low enough to spare the best quarter, so that
    a reader who has seen only noise does not silence the stream. It is lower still if noise has
    been rare, since a finding that is like no marked alert is then likely to be useful.
    """
    if len(lessons) < _FOLDS:
        return 0.0
    ordered, held_out = sorted(lessons, key=lambda each: str(each.useful)), defaultdict(list)
    for fold in range(_FOLDS):
        fitted = _Regression([each for at, each in enumerate(ordered) if at % _FOLDS != fold])
        for features, useful in ordered[fold::_FOLDS]:
            held_out[useful].append(fitted.log_odds(features))
    verdicts = held_out[False], held_out[True]
    noise, wanted = map(len, verdicts)
    halfway = fmean(map(fmean, verdicts)) if min(noise, wanted) > 1 else 0.0
    halfway -= _PRIOR_WEIGHT * math.log(wanted / noise) if wanted > noise > 0 else 0.0
    return min(halfway, quantiles(chain(*held_out.values()), method="inclusive")[-1] + slack)
