"""The candidate spans, and what speaks for each."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdlab.aggregate.decode.answers import Weighed
from crowdlab.aggregate.decode.candidates import Candidates, span_keys
from crowdlab.aggregate.decode.probability import expit, logit
from crowdlab.aggregate.decode.tally import Tally
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.aggregate.stages.roles import Crowd
from crowdlab.core.corpus import Corpus
from crowdlab.inference.packing import rows_of


@dataclass(frozen=True, eq=False)
class Evidence:
    """The candidates of a corpus. Their `evidence` has these features, each from 0 to 1:

    exact          the share of workers who marked exactly this span
    weighted_vote  the same, with a mark weighing its worker's precision and a miss their recall
    words          the workers' mean share of its tokens that they gave its label
    overlap        the share who marked anything that overlaps it
    longer         the share who marked a span around it
    shorter        the share who marked only a part of it
    chain          the chain's probability of exactly this span, tempered
    chain_words    the chain's mean probability that its tokens have its label
    on_path        whether the chain's likeliest tagging has it
    """

    spans: Candidates
    tally: Tally
    say: np.ndarray  # each pair's share of its span's weighted vote
    posteriors: np.ndarray
    losses: Counter[str]
    derived: dict[str, Any] = field(default_factory=dict)  # what is costly to work out again

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        chain: Weighed,
        crowd: Crowd,
        tempering: float,
        also: ArrayLike = (),
    ) -> "Evidence":
        """The spans that workers marked, those that the chain finds likely, and `also` these."""
        found, posteriors, losses = chain.found, chain.posteriors, chain.losses.copy()
        del losses["overlapping"]  # the vote takes such spans as they are
        # The chain calls pooled labels by the first of them.
        index = np.array([n for layer in found.layers for n in layer.index.values()], np.int64)
        is_first = (np.diff(index, prepend=-1) != 0) | (
            np.diff(found.layer_of_label, prepend=-1) > 0
        )
        column_of = is_first.cumsum() - 1
        is_alone = np.bincount(column_of)[column_of] == 1
        likely = found.chosen | (found.confidence.round(9) >= C.worth_proposing)
        proposed = np.append(found.keys[likely & is_alone[found.label]], np.asarray(also, np.int64))
        tally = Tally(corpus, found.layers, crowd.roles, proposed)
        spans, column = tally.spans, column_of[tally.spans.label]

        weight = np.where(tally.exactly, crowd.precision[tally.worker], crowd.recall[tally.worker])
        say = weight * tally.counted / tally.total(weight * tally.counted)[tally.span].clip(1e-12)
        vote, words = tally.total(say * tally.exactly), tally.share(tally.covered)

        # The votes share the chain's probability out among pooled labels.
        keys = span_keys(spans.first, spans.stop, np.flatnonzero(is_first)[column])
        rivals, support = np.unique(keys, return_inverse=True)[1], vote + words + 1e-12
        share = support / np.bincount(rivals, support)[rivals]
        order = found.keys.argsort()
        rows = np.append(order, -1)[rows_of(keys, found.keys[order])]  # -1 if the chain lacks it
        tempered = expit(tempering * logit(found.confidence))
        by_label = posteriors[:, 1::2] + posteriors[:, 2::2]
        running = np.concatenate([by_label[:1] * 0, by_label]).cumsum(axis=0)
        inside = running[spans.stop, column] - running[spans.first, column]
        features = {
            "exact": tally.share(tally.exactly),
            "weighted_vote": vote,
            "words": words,
            "overlap": tally.share(tally.overlaps),
            "longer": tally.share(tally.longer),
            "shorter": tally.share(tally.shorter),
            "chain": share * np.append(tempered, 0)[rows],
            "chain_words": share * inside / tally.length,
            "on_path": share * np.append(found.chosen, 0)[rows],
        }
        spans = replace(spans, evidence=features, nested=tally.nested)
        return cls(spans, tally, say, posteriors, losses)

    def average(self, weights: dict[str, float]) -> np.ndarray:
        """A weighted mean of features. A chain cannot nest spans, so there the vote decides."""
        features, nested = self.spans.evidence, self.spans.nested[0]
        mean = sum((w * features[name] for name, w in weights.items()), np.zeros(len(self.spans)))
        mean[nested] = features["weighted_vote"][nested]
        return mean.clip(0, 1)

    def scored(self, rows: np.ndarray) -> Candidates:
        """The candidates with the first row as their confidence, and the last as their `score`."""
        # Rounding keeps the order of sums, and so of texts and workers, from breaking a tie.
        spans, rows = self.spans, rows.round(7)
        return replace(spans, confidence=rows[0], evidence={**spans.evidence, "score": rows[-1]})
