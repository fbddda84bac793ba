"""A fitted token model as tables: its workers, their confusions, and the evidence for a span."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from crowdlab.aggregate.layer import Layer
from crowdlab.aggregate.parts.workers import prior_counts
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.tags import OUTSIDE
from crowdlab.inference import em
from crowdlab.inference.em import normalised
from crowdlab.inference.packing import rows_of

if TYPE_CHECKING:
    import pandas as pd


def worker_table(
    layers: Sequence[Layer], fits: Sequence[em.Fit], judgments: Mapping[str, int]
) -> "pd.DataFrame":
    import pandas as pd

    counts = [fit.counts.votes[:-1].sum(axis=1) for fit in fits]
    right = sum(np.einsum("wkk->w", each[:, 1:, 1:]) for each in counts)
    marked = sum(each.sum(axis=(1, 2)) - each[:, OUTSIDE, OUTSIDE] for each in counts)
    table = pd.DataFrame({"judgments": judgments}).rename_axis("worker")
    with np.errstate(invalid="ignore", divide="ignore"):
        table["accuracy"] = np.where(marked > 0.5, right / marked, 1.0)
    table.loc[table["judgments"] == 0, "accuracy"] = np.nan
    vectors = [
        pd.DataFrame(np.einsum("wkk->wk", _matrices(fit))[:-1], table.index, layer.tagset.names)
        for layer, fit in zip(layers, fits, strict=True)
    ]
    outside = sum(vector.pop("O") for vector in vectors) / len(vectors)
    return pd.concat([table.assign(O=outside), *vectors], axis=1)


def confusion(layers: Sequence[Layer], fits: Sequence[em.Fit], worker: str) -> "pd.DataFrame":
    """With several layers, tags of different layers never meet, and O's row is their mean."""
    import pandas as pd

    tables = [
        pd.DataFrame(
            _matrices(fit)[layer.numbers[worker]].T, layer.tagset.names, layer.tagset.names
        )
        for layer, fit in zip(layers, fits, strict=True)
    ]
    table = pd.concat(tables).fillna(0).groupby(level=0, sort=False).mean()
    return table.rename_axis(index="true", columns="given")


def explain(
    layer: Layer, parameters: em.Parameters, corpus: Corpus, position: int, span: Span
) -> "pd.DataFrame":
    """Log odds of the span's tags against O on its tokens."""
    import pandas as pd

    read = corpus.select([position])
    judgments, tags = read[0].judgments, layer.tagset.encode([span], read.tokens[0])
    rows = np.flatnonzero(tags)
    cells = layer.cells(read, layer.votes(read)).reshape(len(judgments), len(tags))[:, rows]
    table = parameters.votes.reshape(-1, len(layer.tagset))
    voters = layer.votes_mask.ravel()[cells].sum(axis=0)
    weight = np.minimum(1, parameters.crowd / voters.clip(min=1))
    by_worker = (table[cells, tags[rows]] - table[cells, OUTSIDE]) @ weight
    sources = [
        (each.worker, "worker", odds) for each, odds in zip(judgments, by_worker, strict=True)
    ]

    features = rows_of(layer.parts.text.features(read).keys[rows], layer.vocabulary)
    if features.size:
        text = parameters.text[features, tags[rows, None]] / parameters.text[features, OUTSIDE]
        sources.append(("text", "text", np.log(text).sum()))
    return pd.DataFrame(sources, columns=["source", "kind", "evidence"])


def _matrices(fit: em.Fit) -> np.ndarray:
    """[worker, given, true] probabilities, from the expected counts of all contexts."""
    counts = fit.counts.votes.sum(axis=1)
    return normalised(counts + prior_counts(counts.shape[-1], 0.1), axis=1)
