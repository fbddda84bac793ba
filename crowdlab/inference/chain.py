"""From scores on tokens to spans, each with the probability that exactly it is right."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.tags import TagSet, find_runs
from crowdlab.inference import kernels

LEAST_CONFIDENCE = 0.005
"""A threshold finds no span that the chain holds less likely than this."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Spans as the token rows first:stop, with their label numbers and probabilities."""

    first: np.ndarray
    stop: np.ndarray
    label: np.ndarray
    probability: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(
            self.first[rows], self.stop[rows], self.label[rows], self.probability[rows]
        )

    def above(self, threshold: float) -> "Candidates":
        """Those at or above `threshold`; of two that overlap, the likelier."""
        likely = np.flatnonzero(self.probability >= threshold - 1e-9)
        return self.without_overlaps(likely[np.argsort(-self.probability[likely], kind="stable")])

    def without_overlaps(self, rows: np.ndarray) -> "Candidates":
        """These rows, less each that overlaps one that was kept before it."""
        taken = bytearray(int(self.stop.max(initial=0)))
        kept = []
        for row, first, stop in np.column_stack([rows, self.first[rows], self.stop[rows]]).tolist():
            if taken.find(1, first, stop) < 0:
                taken[first:stop] = b"\1" * (stop - first)
                kept.append(row)
        return self[np.array(kept, np.int64)]

    def spans(self, corpus: Corpus, tagset: TagSet) -> list[tuple[Span, ...]]:
        """The spans of each unit, in reading order."""
        ordered, ranges = self[np.argsort(self.first, kind="stable")], corpus.tokens.ranges
        columns = ranges[ordered.first, 0], ranges[ordered.stop - 1, 1], ordered.label
        spans = [
            Span(start, end, tagset.labels[label], confidence=probability)
            for start, end, label, probability in zip(
                *(column.tolist() for column in (*columns, ordered.probability)), strict=True
            )
        ]
        cuts = ordered.first.searchsorted(corpus.tokens.bounds).tolist()
        return [tuple(spans[low:high]) for low, high in pairwise(cuts)]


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
        states, self.pairs = kernels.states_of(likelihoods), np.zeros_like(transitions)
        self.filtered, self.log_sums = kernels.forward(states, likelihoods, bounds, transitions)
        self.by_state = kernels.backward(states, self.filtered, bounds, transitions, self.pairs)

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
        return self.tag_of[kernels.viterbi(self.likelihoods, self.bounds, self.transitions)]

    def spans_of(self, tags: np.ndarray, floor: float = np.inf) -> Candidates:
        """The runs of `tags`, and any other span whose probability reaches `floor`."""
        first, stop, label = find_runs(tags, self.bounds)
        wanted = np.full((len(tags), 2), -1)
        wanted[stop - 1] = np.stack([first, label], axis=1)
        found = kernels.span_probabilities(
            self.filtered, self.by_state, self.bounds, self.transitions, self.tag_of, wanted, floor
        )
        table = np.array(found, np.float64).reshape(-1, 4)
        first, stop, label = table[:, :3].T.astype(np.int64)
        return Candidates(first, stop, label, table[:, 3])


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
