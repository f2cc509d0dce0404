"""The highest-scoring tuples, or those that have risen most surely."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import Run
from oddpair.counts.joint import Joint
from oddpair.model.errors import SettingsError
from oddpair.model.output import RisingRow, Row
from oddpair.model.relations import RELATIONS, Relation
from oddpair.model.scores import rise
from oddpair.queries.channels import channel_named, paired_relations, typical_rows
from oddpair.runtime.arrays import Flags, Floats, Ints
from oddpair.settings.queries import TopOptions
from oddpair.stream.columns import ColumnPair, associations
from oddpair.stream.view import Scored, View

LEAST_RISE = 2.0
"""Chance gives this much evidence to about one tuple in forty."""

Rank = tuple[float, int, int, list[int]]
"""Rows are in its ascending order: by merit, relation, count, and which items came first."""


class _Leaders(NamedTuple):
    scored: Scored
    merits: Floats
    """What they are ranked by: the score, or the evidence of a rise."""
    baselines: Floats

    def part(self, which: Ints) -> "_Leaders":
        return _Leaders(self.scored.part(which), self.merits[which], self.baselines[which])

    def joined(self, other: "_Leaders") -> "_Leaders":
        scored = self.scored.joined(other.scored)
        return _Leaders(scored, *map(np.hstack, zip(self[1:], other[1:], strict=True)))

    def first(self, limit: int) -> "_Leaders":
        kept = self
        if len(self.merits) > limit:
            kept = self.part(
                np.flatnonzero(self.merits >= np.partition(self.merits, -limit)[-limit])
            )
        order = np.lexsort((*kept.scored.items[::-1], -kept.scored.observed, -kept.merits))
        return kept.part(order[:limit])


def top(view: View, options: TopOptions) -> list[Row]:
    return [row for _, row in ranked(view, options)]


def ranked(view: View, options: TopOptions) -> list[tuple[Rank, Row]]:
    """Return the rows of `top` with their ranks, by which those of several shards are merged."""
    found = list(_of_each_relation(view, options))
    # Naming a row's items costs more than finding it, so only those that can stay are named.
    merits = sorted(merit for _, best in found for merit in best.merits.tolist())
    least, rows = min(merits[-options.limit :], default=0), list[tuple[Rank, Row]]()
    for relation, best in found:
        if len(kept := np.flatnonzero(best.merits >= least)):
            rows += _rows(view, relation, best.part(kept), is_rising=options.rising)
    return sorted([*rows, *_of_channel(view, options)], key=lambda row: row[0])[: options.limit]


def left_out(view: View, options: TopOptions) -> list[ColumnPair]:
    """Return the pairs of columns that are not ranked, since one determines the other.

    None is left out if they were asked for, or if that would leave nothing.
    """
    is_asked = options.of is None or RELATIONS[options.of].source == "columns"
    if options.between or not is_asked or len(view.counting.columns) < 3:
        return []
    measured = associations(view)
    pairs = [pair for pair, association in measured.items() if association.is_determined]
    return pairs if len(pairs) < len(measured) else []


def candidates(view: View, options: TopOptions) -> Iterator[Scored]:
    """Yield all the tuples that `top` ranks for one relation, some at a time."""
    assert options.of
    joint, is_paired = view.counts.joints[options.of], _paired_columns(view, options)
    for run in joint.scan(options.min_count):
        found = _weighed(view, joint, run, [], options)
        is_limited = joint.relation.source == "columns" and not is_paired.all()
        yield (_only_paired(view, found, is_paired) if is_limited else found).scored


def _of_each_relation(view: View, options: TopOptions) -> Iterator[tuple[Relation, _Leaders]]:
    joints = view.counts.joints
    if options.of and options.of not in joints:
        raise SettingsError(f"The state does not count {options.of}. It has: {', '.join(joints)}.")
    is_paired = _paired_columns(view, options)
    for joint in [joints[options.of]] if options.of else joints.values():
        source = joint.relation.source
        wanted = view.find(source, options.item) if options.item else []
        if all(map(len, wanted)) and (source == "columns" or not options.between):
            only = is_paired if source == "columns" and not is_paired.all() else None
            yield joint.relation, _best(view, joint, wanted, only, options)


def _of_channel(view: View, options: TopOptions) -> Iterator[tuple[Rank, Row]]:
    """Only a ranking `--with` a channel has these rows, or they would fill every other."""
    channel = None if options.between else channel_named(view, options.item)
    for relation in paired_relations(view):
        if channel is not None and options.of in (None, relation.name):
            turn = list(RELATIONS).index(relation.name)
            for merit, item, row in typical_rows(view, relation, channel, options, LEAST_RISE):
                yield (-merit, turn, -row.observed, [item]), row


def _paired_columns(view: View, options: TopOptions) -> Flags:
    """Return a matrix of the columns whose values may be in one row."""
    is_paired = np.ones((len(view.counting.columns),) * 2, np.bool_)
    if options.between:
        is_named = np.isin(np.arange(len(is_paired)), list(map(view.column, options.between)))
        is_paired &= np.outer(is_named, is_named)
    for one, other in left_out(view, options):
        is_paired[one, other] = is_paired[other, one] = False
    return is_paired


def _best(
    view: View, joint: Joint, wanted: list[Ints], is_paired: Flags | None, options: TopOptions
) -> _Leaders:
    runs = (
        joint.holding(int(wanted[0][0]), options.min_count)
        if wanted and len(wanted[0]) == 1
        else joint.scan(options.min_count)
    )
    best = None
    for run in runs:
        least = best.merits[-1] if best and len(best.merits) == options.limit else None
        if least is not None and options.alpha and not options.rising:
            # Even with nothing expected, most counts are too low to join the best.
            needed = (least * 0.999 - options.toward) * options.alpha
            run = run.part(np.flatnonzero(run.counts >= needed))
        found = _weighed(view, joint, run, wanted, options)
        if is_paired is not None:
            found = found.part(np.flatnonzero(found.merits >= (least or 0)))
            found = _only_paired(view, found, is_paired)
        best = (best.joined(found) if best else found).first(options.limit)
    assert best is not None
    return best


def _only_paired(view: View, found: _Leaders, is_paired: Flags) -> _Leaders:
    pairs = combinations(view.columns_of(found.scored.items), 2)
    return found.part(np.flatnonzero(np.all([is_paired[pair] for pair in pairs], axis=0)))


def _weighed(
    view: View, joint: Joint, run: Run, wanted: list[Ints], options: TopOptions
) -> _Leaders:
    items, observed = np.array(joint.keys.items(run.keys)), run.counts
    for choices in wanted:
        holds = (items == choices[:, None, None]).any(axis=(0, 1))
        items, observed = items[:, holds], observed[holds]
    scored = view.scored(joint.relation, items, observed, options.alpha, options.toward)
    if not options.rising:
        return _Leaders(scored, scored.scores, scored.expected)
    all_time = view.all_time.joints[joint.relation.name]
    keys, indexes = np.unique(all_time.keys.of(list(items)), return_inverse=True)
    inside = view.counts.records
    evidence, baselines = rise(
        observed, inside, all_time.get(keys)[indexes] - observed, view.all_time.records - inside
    )
    return _Leaders(scored, evidence, baselines).part(np.flatnonzero(evidence >= LEAST_RISE))


def _rows(
    view: View, relation: Relation, best: _Leaders, *, is_rising: bool
) -> Iterator[tuple[Rank, Row]]:
    turn = list(RELATIONS).index(relation.name)
    figures = best.scored.items.T.tolist(), best.merits.tolist(), best.baselines.tolist()
    for row, items, merit, baseline in zip(view.rows(relation, best.scored), *figures, strict=True):
        shown = RisingRow(**dict(row), baseline=baseline, strength=merit) if is_rising else row
        yield (-merit, turn, -row.observed, items), shown
