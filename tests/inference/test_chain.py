"""The chain against enumeration of every path."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdlab.aggregate.decode.candidates import Candidates, from_lattice
from crowdlab.aggregate.decode.selection import above
from crowdlab.aggregate.id_hmm import Intervals
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.core.tags import TagSet
from crowdlab.core.text import offsets
from crowdlab.inference.chain import Lattice, valid_steps

CHAINS = [(MarkovChain(1), "A"), (MarkovChain(1), "AB"), (Intervals(1, horizon=2), "A")]


@st.composite
def lattices(draw):
    chain, labels = draw(st.sampled_from(CHAINS))
    lengths = draw(st.lists(st.integers(0, 4), min_size=1, max_size=3))
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    steps = chain.steps(TagSet(labels))
    scale = draw(st.sampled_from([1, 10]))
    likelihoods = np.exp(random.normal(0, scale, (sum(lengths), steps.shape[1])))
    transitions = steps * random.uniform(0.01, 2, steps.shape)
    return Lattice(likelihoods, offsets(lengths), transitions, chain.tag_of(TagSet(labels)))


def paths(lattice, first, stop):
    """Every path of states through one unit, with its unscaled probability."""
    for path in product(range(len(lattice.tag_of)), repeat=stop - first):
        steps = [lattice.transitions[a, b] for a, b in pairwise((-1, *path))]
        yield path, np.prod(steps) * lattice.likelihoods[range(first, stop), list(path)].prod()


def runs(tags, offset):
    for start, tag in enumerate(tags):
        if tag % 2:
            stop = next(n for n in range(start + 1, 9) if n == len(tags) or tags[n] != tag + 1)
            yield offset + start, offset + stop, tag // 2


@given(lattices())
def test_posteriors_pairs_and_likelihood_equal_enumeration(lattice):
    posteriors, pairs = np.zeros_like(lattice.likelihoods), np.zeros_like(lattice.transitions)
    for unit, (first, stop) in enumerate(pairwise(lattice.bounds)):
        every = dict(paths(lattice, first, stop))
        total = sum(every.values())
        assert lattice.log_sums[unit] == pytest.approx(np.log(total))
        for path, weight in every.items():
            posteriors[range(first, stop), list(path)] += weight / total
            for step in pairwise((-1, *path)):
                pairs[step] += weight / total
    np.testing.assert_allclose(lattice.by_state, posteriors, atol=1e-10)
    np.testing.assert_allclose(lattice.pairs, pairs, atol=1e-10)


@given(lattices())
def test_viterbi_finds_the_likeliest_path(lattice):
    best = [
        state
        for first, stop in pairwise(lattice.bounds)
        for state in max(paths(lattice, first, stop), key=lambda pair: pair[1])[0]
    ]
    assert lattice.best_tags().tolist() == lattice.tag_of[best].tolist()


@given(lattices(), st.sampled_from([0.001, 0.3, np.inf]))
def test_span_probabilities_equal_enumeration(lattice, floor):
    chances, best, wanted = defaultdict(float), lattice.best_tags(), set()
    for first, stop in pairwise(lattice.bounds):
        every = dict(paths(lattice, first, stop))
        total = sum(every.values())
        wanted.update(runs(best[first:stop], first))
        for path, weight in every.items():
            for run in runs(lattice.tag_of[list(path)], first):
                chances[run] += weight / total
    found = from_lattice(lattice, TagSet("AB"), best, floor)
    keys = list(zip(found.first, found.stop, found.label, strict=True))
    assert [key in wanted for key in keys] == found.chosen.tolist()
    expected = {run: p for run, p in chances.items() if p >= floor or run in wanted}
    assert dict(zip(keys, found.confidence, strict=True)) == pytest.approx(expected)


def test_no_span_is_lost_where_each_end_has_many_starts():
    tagset = TagSet("A")
    steps = np.log([[0.9, 0.1, 1], [0.1, 1e-9, 0.9], [0.1, 1e-9, 0.9]])
    lattice = Lattice.of_scores(np.zeros((30, 3)), np.array([0, 30]), tagset, steps)
    found = from_lattice(lattice, tagset, lattice.best_tags(), 1e-9)
    assert len(found) == 30 * 31 / 2
    assert found.confidence.sum() == pytest.approx(lattice.posteriors[:, 1].sum())


def test_overwhelming_evidence_for_an_invalid_path_still_gives_a_valid_one():
    tagset = TagSet("A")
    scores = np.array([[0, -9000, -9000], [-9000, -8000, 0]] * 50, float)
    lattice = Lattice.of_scores(scores, np.array([0, 100]), tagset, np.zeros((3, 3)))
    assert all(valid_steps(tagset)[step] for step in pairwise((-1, *lattice.best_tags())))
    np.testing.assert_allclose(lattice.posteriors.sum(axis=1), 1)


def test_a_threshold_keeps_the_likelier_of_overlapping_spans():
    first, stop = np.array([0, 1, 3, 5]), np.array([2, 3, 4, 6])
    confidence = np.array([0.3, 0.6, 0.2, 0.1])
    found = Candidates((TagSet("A"),), first, stop, np.zeros(4, int), confidence, confidence < 0)
    assert above(found, 0.2).chosen.tolist() == [False, True, True, False]


def test_transitions_without_a_start_row_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Lattice(np.ones((2, 3)), np.array([0, 2]), np.ones((3, 3)))
