"""From a tagger's scores to spans with confidences."""

import numpy as np

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import OUTSIDE, TagSet
from crowdlab.inference.chain import LEAST_CONFIDENCE, Lattice
from crowdlab.metrics import usual_match
from crowdlab.training.data import TrainingSet
from crowdlab.training.passages import Passages


def word_threshold(data: TrainingSet) -> float | None:
    """The probability at which a word joins a span; None for short spans, which Viterbi finds.

    A phrase's probability is shared among many possible edges, so the single likeliest tagging
    often leaves it out. Single judgments miss more than a consensus does. Both values were
    chosen on the validation half of PICO.
    """
    if usual_match(data.corpus) != "relaxed":
        return None
    return 0.4 if data.aggregated else 0.25


def decode(
    corpus: Corpus,
    passages: Passages,
    tagset: TagSet,
    scores: np.ndarray,
    transitions: np.ndarray,
    threshold: float | None = None,
    by_word: float | None = None,
) -> Consensus:
    """The likeliest valid spans, or with `threshold` those that are at least that likely.

    Each passage is a chain of its own, as in training. There an I can never come first, so its
    score at a passage's start is untrained, and must not join two passages.
    """
    lattice = Lattice.of_scores(scores, passages.bounds, tagset, transitions)
    tags = lattice.best_tags() if by_word is None else _likely_words(lattice.posteriors, by_word)
    if threshold is None:
        found = lattice.spans_of(tags)
    else:
        found = lattice.spans_of(tags, LEAST_CONFIDENCE).above(threshold)
    spans = found.spans(corpus, tagset)
    return Consensus(corpus, spans, tags=tagset.names, posteriors=lattice.posteriors)


def _likely_words(posteriors: np.ndarray, threshold: float) -> np.ndarray:
    begins, continues = posteriors[:, 1::2], posteriors[:, 2::2]
    label, row = (begins + continues).argmax(axis=1), np.arange(len(posteriors))
    tags = 1 + 2 * label + (continues[row, label] >= begins[row, label])
    return np.where(1 - posteriors[:, OUTSIDE] >= threshold, tags, OUTSIDE)
