"""One name, one label in a document: evidence from a word's other mentions."""

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.inference.features import Spelling
from crowdlab.metrics.scores import document_numbers

_SMOOTHING = 0.2


class Mentions:
    """The capitalised tokens, grouped by document and word.

    Other words are left alone: "of" is inside a span as often as not, whatever it was last time.
    """

    def __init__(self, corpus: Corpus) -> None:
        initials = [
            unit.text[start].isupper()
            for position, unit in enumerate(corpus)
            for start in corpus.tokens[position][:, 0].tolist()
        ]
        self.rows = np.flatnonzero(initials)
        document = document_numbers(corpus).repeat(np.diff(corpus.tokens.bounds))[self.rows]
        word, distinct = pd.factorize(Spelling(corpus).lower()[self.rows])
        self.group, _ = pd.factorize(document * len(distinct) + word)

    def evidence(self, posteriors: np.ndarray) -> np.ndarray:
        """(T, K) log scores: how much of each tag's label the word's other mentions have."""
        label_of = (np.arange(posteriors.shape[1]) + 1) // 2
        own = posteriors[self.rows] @ np.eye(label_of[-1] + 1)[label_of]
        totals = np.zeros_like(own)
        np.add.at(totals, self.group, own)
        others = np.log(totals[self.group] - own + _SMOOTHING)
        scores = np.zeros_like(posteriors)
        scores[self.rows] = (others - others[:, :1])[:, label_of]
        return scores
