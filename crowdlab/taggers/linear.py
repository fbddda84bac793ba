"""A trained CRF as plain arrays, whichever way it was trained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import TagSet
from crowdlab.taggers.base import Arrays, Tagger
from crowdlab.taggers.decoding import decode
from crowdlab.taggers.features import Features
from crowdlab.taggers.passages import Passages


@dataclass(frozen=True, eq=False)
class LinearChain:
    features: Features
    weights: np.ndarray  # (features, tags)
    transitions: np.ndarray  # (tags, tags)

    def scores(self, passages: Passages) -> np.ndarray:
        """(tokens, tags) log scores."""
        total = np.zeros((len(passages.word), len(self.transitions)))
        for column in self.features.columns(passages):
            total += self.weights[column]
        return total


class LinearTagger(Tagger):
    _chain: LinearChain

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        passages = Passages.of(corpus)
        scores, transitions = self._chain.scores(passages), self._chain.transitions
        return decode(
            corpus,
            passages,
            TagSet(self.labels_),
            scores,
            transitions,
            threshold,
            self.word_threshold_,
        )

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"weights": self._chain.weights, "transitions": self._chain.transitions}
        return {"features": self._chain.features.values}, arrays

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self._chain = LinearChain(Features(state["features"]), **arrays)
        if self._chain.weights.shape != (len(self._chain.features), len(TagSet(self.labels_))):
            raise ValueError("the weights do not fit the features and labels")
