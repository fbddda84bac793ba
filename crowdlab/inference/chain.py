"""A chain over tokens, solved: each tag's probability, the best path, and each span's."""

from functools import reduce

import numpy as np

from crowdlab.core.tags import OUTSIDE, TagSet, find_runs
from crowdlab.core.text import unit_of
from crowdlab.inference import kernels

_SPAN_ODDS = 2.0  # F1 gains from any span likelier than half the F1 itself


class Lattice:
    """A chain over some units' tokens, solved. See `kernels` for the shapes.

    A chain may have several states for one tag; `tag_of` then gives each state's tag.
    """

    def __init__(
        self,
        likelihoods: np.ndarray,
        bounds: np.ndarray,
        transitions: np.ndarray,
        tag_of: np.ndarray | None = None,
    ) -> None:
        n_states = likelihoods.shape[1]
        if transitions.shape != (n_states + 1, n_states):  # the kernels check no index
            raise ValueError(f"transitions of shape {transitions.shape} do not fit the states")
        self.likelihoods, self.bounds, self.transitions = likelihoods, bounds, transitions
        self.tag_of = np.arange(likelihoods.shape[1]) if tag_of is None else tag_of
        self.filtered, self.by_state = np.empty(likelihoods.shape), np.empty(likelihoods.shape)
        self.log_sums, self.pairs = np.empty(len(bounds) - 1), np.zeros_like(transitions)
        states, chain = kernels.states_of(likelihoods), (bounds, transitions)
        kernels.forward(states, likelihoods, *chain, self.filtered, self.log_sums)
        kernels.backward(
            states, self.filtered, *chain, self.by_state, self.pairs, np.empty(n_states)
        )

    @classmethod
    def of_scores(
        cls, scores: np.ndarray, bounds: np.ndarray, tagset: TagSet, log_transitions: np.ndarray
    ) -> "Lattice":
        """From logs: (T, K) scores, and (K + 1, K) transitions, or (K, K) to start after O."""
        if scores.shape != (bounds[-1], len(tagset)):
            raise ValueError(f"scores of shape {scores.shape} do not fit the tokens and tags")
        if len(log_transitions) == len(tagset):
            log_transitions = np.vstack([log_transitions, log_transitions[0]])
        transitions = np.exp(np.asarray(log_transitions, np.float64)) * valid_steps(tagset)
        return cls(to_likelihoods(scores), bounds, transitions)

    @property
    def posteriors(self) -> np.ndarray:
        """(T, K) the probability of each tag."""
        return by_tag(self.by_state, self.tag_of)

    def best_tags(self) -> np.ndarray:
        shape = self.likelihoods.shape
        path, came_from = np.zeros(shape[0], np.int64), np.zeros(shape, np.int32)
        states, best = kernels.states_of(self.likelihoods), self.likelihoods.copy()
        kernels.viterbi(states, self.bounds, self.transitions, best, came_from, path)
        return self.tag_of[path]

    def spans(self, tags: np.ndarray, floor: float = np.inf) -> tuple[np.ndarray, ...]:
        """The first row, stop row, label and exact probability of the runs of `tags`, and of any
        other span whose probability reaches `floor`; and whether each is such a run."""
        first, stop, label = find_runs(tags, self.bounds)
        posteriors = self.posteriors
        may_end = posteriors[:, 1::2] + posteriors[:, 2::2] >= floor
        may_end[stop - 1, label] = True
        places, n_labels = np.flatnonzero(may_end), may_end.shape[1]
        wanted = np.full(len(places), len(tags))  # beyond every token: no start is wanted
        wanted[places.searchsorted((stop - 1) * n_labels + label)] = first
        last, label = np.divmod(places, n_labels)
        unit = unit_of(last, self.bounds)
        columns = last, 1 + 2 * label, wanted, self.bounds[unit], self.bounds[unit + 1] - 1
        ends, states = np.stack(columns, axis=1), kernels.states_of(self.filtered)
        chain = self.filtered, self.by_state, self.transitions, self.tag_of, float(floor)
        room, found, count = np.zeros((2, len(states))), np.empty((0, 3)), 8 * len(ends)
        while count > len(found):  # again, in the rare case that the spans did not fit
            found = np.empty((count, 3))
            count = kernels.spans_ending(states, ends, *chain, room, found)
        end, first = found[:count, :2].T.astype(np.int64)
        return first, last[end] + 1, label[end], found[:count, 2].clip(max=1), first == wanted[end]


def valid_steps(tagset: TagSet) -> np.ndarray:
    """(K + 1, K): which tag may follow which, and in the last row which may start a unit."""
    return np.vstack([tagset.allowed, tagset.allowed[0]])


def to_likelihoods(scores: np.ndarray, floor: float = kernels.LOG_FLOOR) -> np.ndarray:
    """Rows of log scores as likelihoods with a top of 1."""
    top = reduce(np.maximum, scores.T)  # max(axis=1) is slow on rows this short
    shifted = np.subtract(scores, top[:, None], dtype=np.float64, order="C")
    return np.exp(np.maximum(shifted, floor))


def by_tag(by_state: np.ndarray, tag_of: np.ndarray | None) -> np.ndarray:
    """Sum the columns of the states that share a tag."""
    if tag_of is None or len(tag_of) == tag_of.max() + 1:
        return by_state
    return by_state @ np.eye(tag_of.max() + 1)[tag_of]


def likely_tags(lattice: Lattice, word_threshold: float | None = None) -> np.ndarray:
    """The tags that are likeliest one by one, leaning towards spans.

    The likeliest path would drop long spans, whose probability is spread over many possible edges.
    Here a span's odds are doubled, or a word joins a span once it reaches `word_threshold`.
    """
    posteriors = lattice.posteriors
    if word_threshold is None:
        leaning = posteriors + 1e-30
        leaning[:, 1:] *= _SPAN_ODDS
        return Lattice(leaning, lattice.bounds, (lattice.transitions > 0).astype(float)).best_tags()
    begins, continues = posteriors[:, 1::2], posteriors[:, 2::2]
    label, row = (begins + continues).argmax(axis=1), np.arange(len(posteriors))
    tags = 1 + 2 * label + (continues[row, label] >= begins[row, label])
    return np.where(1 - posteriors[:, OUTSIDE] >= word_threshold, tags, OUTSIDE)
