import itertools

import numpy as np
import pytest

from crowdlab.inference.chain import Lattice
from crowdlab.taggers.decoding import phrase_tags
from crowdlab.tags import TagSet, find_runs

TAGSET = TagSet(["X"])


def enumerated(scores, transitions, usual_length):
    """Whether each word's expected worth inside a span outweighs its chance of lying outside."""
    lead = np.zeros(len(scores))
    for tags in map(np.array, itertools.product(range(3), repeat=len(scores))):
        before = np.append(0, tags[:-1])
        if TAGSET.allowed[before, tags].all():
            worth = np.full(len(tags), -1.0)
            for first, stop, _ in zip(*find_runs(tags, np.array([0, len(tags)])), strict=True):
                worth[first:stop] = min(usual_length / (stop - first), 4)
            score = scores[np.arange(len(tags)), tags].sum() + transitions[before, tags].sum()
            lead += np.exp(score) * worth
    return lead >= 0


@pytest.mark.parametrize("usual_length", [1, 3, 9])
@pytest.mark.parametrize("seed", range(4))
def test_a_phrases_words_are_chosen_as_enumeration_would(seed, usual_length):
    rng = np.random.default_rng(seed)
    scores, transitions = rng.normal([1, 0, 0.5], size=(6, 3)), rng.normal(size=(3, 3))
    lattice = Lattice.of_scores(scores, np.array([0, 6]), TAGSET, transitions)
    marked = phrase_tags(lattice, usual_length) > 0
    assert marked.tolist() == enumerated(scores, transitions, usual_length).tolist()


def test_transitions_without_a_start_row_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Lattice(np.ones((2, 3)), np.array([0, 2]), np.ones((3, 3)))
