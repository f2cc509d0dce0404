"""The detectors that oddpair comes with."""

from collections.abc import Sequence
from typing import Any

from oddpair.detectors.base import Detector
from oddpair.detectors.campaign.detector import Campaign
from oddpair.detectors.change.detector import Changes
from oddpair.detectors.context import Context
from oddpair.detectors.emerging.detector import Emerging
from oddpair.detectors.surprising.phrases import NewlySurprising
from oddpair.detectors.under_occurring.detector import UnderOccurring
from oddpair.detectors.watched.detector import Watched
from oddpair.model.errors import SettingsError

Detectors = Sequence[Detector[Any]]
BUILT_IN: Detectors = (
    Campaign(),
    Emerging(),
    Watched(),
    Changes(),
    NewlySurprising(),
    UnderOccurring(),
)
"""The alerts of one record come in this order. A duplicate just before it may raise the first.

`Changes` must come before `NewlySurprising`, which passes over the pairs of its incidents.
"""


def attached(context: Context, custom: Detectors = ()) -> Detectors:
    """Return the built-in detectors and a user's own, ready to work on one stream."""
    kinds, counted = [each.kind for each in BUILT_IN], context.stream.counting.relations
    for detector in custom:
        kind = getattr(detector, "kind", None)
        if not isinstance(detector, Detector) or not isinstance(kind, str) or kind in kinds:
            raise SettingsError(
                f"{detector!r} is not an instance of oddpair.Detector with a `kind` of its own."
            )
        for name in set(detector.relations).difference(counted):
            raise SettingsError(
                f"The detector {kind!r} looks at {name!r}, and the relations that are counted "
                f"are: {', '.join(counted)}."
            )
        kinds.append(kind)
    return [detector.attached(context) for detector in (*BUILT_IN, *custom)]
