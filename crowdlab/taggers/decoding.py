"""From a tagger's scores to spans with confidences."""

import numpy as np

from crowdlab.consensus import Consensus
from crowdlab.corpus import Corpus
from crowdlab.inference.chain import LEAST_CONFIDENCE, Lattice
from crowdlab.taggers.passages import Passages
from crowdlab.tags import OUTSIDE, TagSet

PHRASE_CHANCE = 0.25
"""A word joins a phrase at this probability: the best of five on the validation half of PICO."""


def decode(
    corpus: Corpus,
    passages: Passages,
    tagset: TagSet,
    scores: np.ndarray,
    transitions: np.ndarray,
    threshold: float | None = None,
    phrases: bool = False,
) -> Consensus:
    """The likeliest valid spans, or with `threshold` those that are at least that likely.

    Each passage is a chain of its own, as in training. There an I can never come first, so its
    score at a passage's start is untrained, and must not join two passages.
    """
    lattice = Lattice.of_scores(scores, passages.bounds, tagset, transitions)
    tags = _likely_words(lattice.posteriors) if phrases else lattice.best_tags()
    if threshold is None:
        found = lattice.spans_of(tags)
    else:
        found = lattice.spans_of(tags, LEAST_CONFIDENCE).above(threshold)
    spans = found.spans(corpus, tagset)
    return Consensus(corpus, spans, tags=tagset.names, posteriors=lattice.posteriors)


def _likely_words(posteriors: np.ndarray) -> np.ndarray:
    """Tags chosen word by word.

    A phrase's probability is shared among many possible edges, so the single likeliest tagging
    often leaves it out altogether.
    """
    begins, continues = posteriors[:, 1::2], posteriors[:, 2::2]
    label, row = (begins + continues).argmax(axis=1), np.arange(len(posteriors))
    tags = 1 + 2 * label + (continues[row, label] >= begins[row, label])
    return np.where(1 - posteriors[:, OUTSIDE] >= PHRASE_CHANCE, tags, OUTSIDE)
