"""The counts, scores and reasons for one tuple or word."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np

from oddpair.counts.joint import Joint
from oddpair.detectors.base import Subject
from oddpair.detectors.context import Context
from oddpair.detectors.registry import Detectors, attached
from oddpair.detectors.under_occurring.explanation import explain_concepts
from oddpair.detectors.under_occurring.fitted import fitted_to, modelled
from oddpair.model.errors import SettingsError
from oddpair.model.output import Explanation
from oddpair.model.scores import figures, tail_probability
from oddpair.queries.channels import channel_named, channel_row, paired_relations
from oddpair.runtime.arrays import Ints
from oddpair.settings.queries import ModelOptions
from oddpair.stream.view import View


def explain(
    view: View, typed: Sequence[str], options: ModelOptions, custom: Detectors
) -> list[Explanation]:
    """Return one row for each relation in which these items can form a tuple.

    An alert may name three items, or a long phrase, that are counted only in pairs. Then each pair
    is explained.
    """
    if options.concepts:
        return [explain_concepts(fitted_to(view, modelled(view, options)[0], options), typed)]
    detectors = attached(Context(view.stream, "none"), custom)

    def explained(*groups: Sequence[str]) -> list[Explanation]:
        return [
            _explained(view, joint, items, options, detectors)
            for group in groups
            for joint in view.counts.joints.values()
            for items in _tuples(view, joint, group)
        ]

    explanations = explained(typed)
    if not explanations and not any(map(view.why_uncounted, typed)):
        parts = [part for text in typed for part in _parts(view, text)]
        explanations = explained(*combinations(parts, min(2, len(parts))))
    explanations += _of_channel(view, typed)
    if not explanations:
        raise SettingsError(_why_none(view, typed))
    return explanations


def _parts(view: View, typed: str) -> list[str]:
    """Return the words of a phrase, without its stop words. A value or a member stays whole."""
    sources, rules = view.counting.sources, view.word_rules
    if any(len(view.find(source, typed)[0]) for source in sources if source != "text"):
        return [typed]
    stops = zip(rules.typed_words(typed), rules.typed_stops(typed), strict=True)
    return [word for word, is_stop in stops if not is_stop]


def _of_channel(view: View, typed: Sequence[str]) -> Iterator[Explanation]:
    """Explain a value of `--by` with a word or a basket member."""
    for one, other in permutations(typed, 2) if len(typed) == 2 else ():
        channel = channel_named(view, one)
        for relation in paired_relations(view):
            found = view.find(relation.source, other)
            if channel is None or len(found) != 1 or not len(found[0]):
                continue
            row = channel_row(view, relation, channel, int(found[0][0]))
            chance = tail_probability(np.array([row.observed]), np.array([row.expected]))[0]
            own, anywhere = row.marginals
            reason = (
                f"by: it is in {row.observed:,} of the {own:,} records there, and in "
                f"{anywhere - row.observed:,} of the {view.counts.records - own:,} elsewhere. "
                "Being usual in a channel raises no alert."
            )
            records = view.counts.records
            yield Explanation(**dict(row), records=records, p_value=chance, reasons=[reason])


def _tuples(view: View, joint: Joint, typed: Sequence[str]) -> Iterator[Ints]:
    relation = joint.relation
    members = [choices for text in typed for choices in view.find(relation.source, text)]
    if len(members) != relation.size and (len(members), relation.name) != (1, "words"):
        return
    if relation.source == "text":
        stops = view.word_rules.typed_stops(" ".join(typed))
        if any(stops[:1] + stops[-1:]):
            return
    for choice in product(*members):
        items = np.array(choice)
        if relation.source == "columns":
            columns = view.columns_of(items)
            if len(set(columns)) == len(items):
                yield items[np.argsort(columns)]
        elif relation.adjacent or len(set(choice)) == len(items):
            yield items


def _explained(
    view: View, joint: Joint, items: Ints, options: ModelOptions, detectors: Detectors
) -> Explanation:
    relation = joint.relation
    key = joint.keys.of(list(np.resize(items, relation.size)[:, None]))
    row = _word_row(view, items) if len(items) == 1 else _tuple_row(view, joint, items, key)
    levels = detectors[0].context.lists[relation.source].levels_of(items.tolist())
    subject = Subject(view, relation, items.tolist(), key, row, levels.max() > 0, options, {})
    asked = [each for each in detectors if len(items) > 1 or each.explains_words]
    reasons = [f"{each.kind}: {reason}" for each in asked for reason in each.explain(subject)]
    weigher = detectors[0].context.weigher
    reasons += [f"marks: {reason}" for reason in weigher.explain(relation, key, row.items)]
    if levels.min() < 0:
        reasons.append("muted: an item is on the mute list, so the tuple raises no alert.")
    elif subject.is_watched:
        reasons.append("watched: an item is on the watch list, so the tuple needs less evidence.")
    return row.model_copy(update=subject.figures | {"reasons": reasons})


def _tuple_row(view: View, joint: Joint, items: Ints, key: Ints) -> Explanation:
    scored = view.scored(joint.relation, items[:, None], joint.get(key))
    chance = float(tail_probability(scored.observed, scored.expected)[0])
    counted = dict(view.rows(joint.relation, scored)[0])
    return Explanation(**counted, records=view.counts.records, p_value=chance, reasons=[])


def _word_row(view: View, items: Ints) -> Explanation:
    """A word has nothing to be independent of, so it is expected as often as it is observed."""
    vocabulary = view.counts.vocabularies["text"]
    count = int(vocabulary.frequencies.get(items)[0])
    return Explanation(
        items=vocabulary.shown(items),
        relation="words",
        **figures(count, count),
        marginals=[count],
        records=view.counts.records,
        p_value=1.0,
        reasons=[],
    )


def _why_none(view: View, typed: Sequence[str]) -> str:
    if reason := next(filter(None, map(view.why_uncounted, typed)), None):
        return reason
    relations = ", ".join(view.counts.joints)
    return (
        f"These items are not counted together in this state, which counts {relations}. Give one "
        "or two words, two members of a basket, or the values of two different columns."
    )
