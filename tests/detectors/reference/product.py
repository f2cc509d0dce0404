"""Running the real kernels. Only this file of the comparison knows oddpair's internals."""

import random
from contextlib import closing
from math import inf
from pathlib import Path
from unittest.mock import patch

import numpy as np

from oddpair.detectors.emerging import detector
from oddpair.detectors.emerging.detector import Emerging
from oddpair.detectors.emerging.similar import SimilarFinding
from oddpair.encode.records import from_mappings
from oddpair.pipeline import Pipeline
from oddpair.sequence import recent
from oddpair.sequence.chains import HORIZON, Arrivals
from oddpair.settings import Settings
from oddpair.state.scratch import ScratchStore
from tests.detectors.reference.plain import Finding


def run(records, options, seed, similar=None):
    """Count in batches of random sizes.

    Return what each record copies, and the pairs found at each counted record that has any.
    Findings of similar texts are put in `similar`, by record.
    """
    settings, rng = _settings(options), random.Random(seed)
    rows, originals, findings = [_row(record, options) for record in records], [], {}
    # Weak findings are looked for too, so that the comparison covers more of them.
    weak = patch.object(detector, "STRENGTH", options.floor)
    if similar is not None:
        weak = patch.object(detector, "LEAST_STRENGTH", -inf)
    with (
        closing(Pipeline(ScratchStore(), settings)) as pipeline,
        short_sighted(options.sight),
        weak,
    ):
        while len(originals) < len(rows):
            part = rows[len(originals) :][: rng.choice([3, 4, 20, 150])]
            (segment,) = pipeline.segments(pipeline.encode(from_mappings(part, settings.fields)))
            # Weak findings are many, and none of them has to be decided on here.
            with patch.object(Emerging, "alert", return_value=()):
                pipeline.process(segment)
            originals += [None if number < 0 else number for number in segment.originals.tolist()]
            for found in segment.findings["emerging"]:
                if isinstance(found, SimilarFinding):
                    if similar is not None:
                        similar[found.record] = found.strength, found.support
                    continue
                lexicon = pipeline.stream.counts.vocabularies[found.relation.source].keys
                pair = tuple(key.split(":")[-1] for key in lexicon.names(np.array(found.items)))
                finding = Finding(found.strength, found.evidence, found.support, found.total)
                findings.setdefault(found.record, {})[pair] = finding
            pipeline.commit()
    return originals, findings


def short_sighted(sight):
    """Make records so heavy that the recent past holds only `sight` of them."""

    def arrivals(*arrays):
        real = Arrivals(*arrays)
        return real._replace(weights=np.full_like(real.weights, HORIZON // sight))

    assert HORIZON // (HORIZON // sight) == sight
    return patch.object(recent, "Arrivals", arrivals)


def _settings(options):
    muted = [*options.muted, *(f"author:{author}" for author in options.muted_authors)]
    Path("mute").write_text("\n".join(muted))
    Path("watch").write_text("\n".join(options.watched))
    return Settings(
        text="text",
        basket="tags",
        alerts="emerging",
        window=f"{options.window // 1000}s",
        alerts_per_day={2.0: 10, 11.5: None}[options.floor],
        mute="mute",
        watch="watch",
    )


def _row(record, options):
    text = " ".join(record.items) + " https://example.org/a" * record.has_link
    tags = [record.category]
    return {"time": record.time, "author": record.author, "text": text, "tags": tags}
