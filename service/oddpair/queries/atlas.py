"""The first article's map: the commonest items, placed by t-SNE of their scores."""

import sys
from importlib.abc import MetaPathFinder
from typing import Literal

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from oddpair.counts.blocks import split
from oddpair.counts.joint import Joint
from oddpair.detectors.under_occurring.models.triangle import joint_triangle
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.model.errors import SettingsError, TooLittleDataError
from oddpair.model.scores import score
from oddpair.queries.items import Item, commonest, described
from oddpair.runtime.arrays import Floats, Ints
from oddpair.settings.base import Options, option
from oddpair.stream.view import View

MAPPED = ("words", "columns", "basket")
_FEWEST_ITEMS = 12
_FEWEST_RECORDS = 5
_DIMENSIONS = 16
_GROUPS = 10


class MapOptions(Options):
    """Which items the map shows."""

    of: Literal["words", "columns", "basket"] | None = option(
        None, "RELATION", "the first that the state counts, by default"
    )
    limit: int = option(600, "N", "how many items", ge=_FEWEST_ITEMS)


class Place(Item):
    """An item on the map. Nearness means like partners; the axes mean nothing."""

    x: float = Field(ge=0, le=1)
    y: float = Field(ge=0, le=1)
    group: int = Field(description="Its neighbourhood, for colouring.")


def atlas(view: View, options: MapOptions) -> list[Place]:
    joints = view.counts.joints
    counted = [joint for name, joint in joints.items() if name in MAPPED]
    joint = joints.get(options.of) if options.of else next(iter(counted), None)
    if joint is None:
        wanted = options.of or "words, columns or basket"
        raise SettingsError(f"The map needs {wanted}, and the state has only {', '.join(joints)}.")
    ids, columns = _chosen(view, joint, options.limit)
    positions, groups = _embedded(_log_scores(view, joint, ids, columns))
    return [
        Place(**dict(item), x=x, y=y, group=group)
        for item, (x, y), group in zip(
            described(view, joint.relation.source, ids), positions.round(4), groups, strict=True
        )
    ]


def _chosen(view: View, joint: Joint, limit: int) -> tuple[Ints, Ints]:
    """Return the commonest items and their columns. No column is crowded out by the others."""
    source = joint.relation.source
    ids, _, columns = commonest(view, source)
    is_common = view.counts.vocabularies[source].frequencies.look_up(ids) >= _FEWEST_RECORDS
    ids, columns = ids[is_common], columns[is_common]
    if len(ids) < _FEWEST_ITEMS:
        raise TooLittleDataError(
            f"The map needs {_FEWEST_ITEMS} items that are each in {_FEWEST_RECORDS} records, "
            f"and there are {len(ids)}."
        )
    is_spare, present = np.ones(len(ids), np.bool_), np.unique(columns)
    for column in present:
        is_spare[np.flatnonzero(columns == column)[: limit // (2 * len(present))]] = False
    kept = np.sort(np.argsort(is_spare, kind="stable")[:limit])
    return ids[kept], columns[kept]


def _log_scores(view: View, joint: Joint, ids: Ints, columns: Ints) -> Floats:
    frequencies = view.counts.marginals(joint.relation).look_up(ids)
    vocabulary = ModelVocabulary(view.counts.records, ids, frequencies.astype(np.float64))
    runs = joint.among(np.sort(ids))
    below = joint_triangle(vocabulary, ((*split(run.keys), run.counts) for run in runs))
    expected = view.counts.expected(joint.relation, [frequencies[:, None], frequencies])
    scores: Floats = np.log(score((below + below.T).astype(np.int64), expected))
    # Rare items seldom meet at all, so a low score says little.
    scores = np.maximum(scores, 0)
    np.fill_diagonal(scores, 0)
    # Take out what only tells of an item's size or column.
    for side in (scores, scores.T):
        for column in np.unique(columns):
            side[columns == column] -= side[columns == column].mean(axis=0)
    return scores


def _profiles(scores: Floats) -> Floats:
    """Return unit vectors that are alike for items which meet, or which meet the same others.

    Rows of the matrix would put each column on an island. Its positive eigenvectors do not.
    """
    if not scores.any():
        raise TooLittleDataError("The map needs items that meet more, or less, than by chance.")
    values, vectors = np.linalg.eigh(scores)
    profiles: Floats = (vectors * np.sqrt(np.maximum(values, 0)))[:, -_DIMENSIONS:]
    lengths: Floats = np.linalg.norm(profiles, axis=1, keepdims=True)
    return profiles / np.maximum(lengths, 1e-12)


def _embedded(scores: Floats) -> tuple[Floats, Ints]:
    # scikit-learn takes a second and 100 MiB to import, so only a map pays for it.
    with _WithoutFrames():
        from scipy.cluster.hierarchy import fcluster, ward
        from sklearn.manifold import TSNE

    perplexity = min(20, len(scores) / 4)
    # So few points have settled by half of the usual number of steps.
    embedding = TSNE(perplexity=perplexity, max_iter=500, random_state=0)
    with threadpool_limits(1):  # On a busy machine, more threads make it ten times as slow.
        positions = embedding.fit_transform(_profiles(scores)).astype(float)
    positions -= positions.min(axis=0)
    groups = fcluster(ward(positions), _GROUPS, "maxclust").astype(np.int64) - 1
    return positions / (positions.max() or 1), groups


class _WithoutFrames(MetaPathFinder):
    """Hides pandas and pyarrow, which scikit-learn would import and the map has no use for."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "pyarrow"):
            raise ModuleNotFoundError(name=name)

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
