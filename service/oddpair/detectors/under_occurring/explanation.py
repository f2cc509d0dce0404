"""What an under-occurrence model adds to the explanation of a pair."""

from collections.abc import Sequence
from typing import Any

from oddpair.detectors.base import Subject
from oddpair.detectors.under_occurring.fitted import Fitted, fitted_to, left_out
from oddpair.detectors.under_occurring.models.model import Gap
from oddpair.detectors.under_occurring.report import CHANCE
from oddpair.model.errors import SettingsError, TooLittleDataError
from oddpair.model.output import Explanation
from oddpair.model.scores import tail_probability
from oddpair.model.wording import figure


def prediction(subject: Subject) -> str:
    """Add the model's figures to the row, and return its verdict or why it has none."""
    row, items = subject.row, subject.items
    try:
        fitted = fitted_to(subject.view, row.relation, subject.options)
    except TooLittleDataError as error:
        return str(error)[0].lower() + str(error)[1:]
    fitted.include(items)
    if outside := [name for at, name in enumerate(row.items) if items[at] not in fitted.names]:
        return left_out(outside[0])
    fields, verdict = _assessed(fitted, items)
    subject.figures.update((name, fields[name]) for name in fields if getattr(row, name) is None)
    return verdict


def explain_concepts(fitted: Fitted, typed: Sequence[str]) -> Explanation:
    """Explain two words or phrases by the counts in which each phrase is one item."""
    items = [item for item in map(fitted.find, typed) if item is not None]
    if len(set(items)) != 2 or len(typed) != 2:
        raise SettingsError("With --concepts, name two different words or established phrases.")
    fitted.include(items)
    for text, item in zip(typed, items, strict=True):
        if item not in fitted.names:
            raise SettingsError(left_out(text))
    fields, verdict = _assessed(fitted, items)
    chance = float(tail_probability(fields["observed"], fields["expected"]))
    records = fitted.vocabulary.records
    reasons = [f"under_occurring: {verdict}"]
    return Explanation(**fields, records=records, p_value=chance, reasons=reasons)


def _assessed(fitted: Fitted, items: list[int]) -> tuple[dict[str, Any], str]:
    pair = fitted.model.explain(*items)
    fields = fitted.row((items[0], items[1]), pair.observed, pair.predicted)
    fields |= {
        "probability": pair.observed / fields["marginals"][0],
        "predicted_probability": pair.predicted / fields["marginals"][0],
        "links": fitted.link_names(pair.links),
        "paths": fitted.link_paths(pair.links),
    }
    counts = f"they met {pair.observed:,} times, where the model predicts {figure(pair.predicted)}"
    if not isinstance(pair, Gap):
        return fields, f"{counts}. Alerts come from the default model, not from this one."
    verdict = pair.objection(CHANCE["gap"]) or f"That is a gap (p = {pair.p_value:.2g})."
    return fields | {"substitute": pair.substitute}, f"{counts}. {verdict}"
