"""The one EM loop. Parameters go out to the shards, and only counts come back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import add

import numpy as np
from scipy.special import digamma

from crowdlab.inference import kernels
from crowdlab.inference.chain import Lattice, by_tag
from crowdlab.inference.packing import FREE, Shard
from crowdlab.inference.shards import Shards


@dataclass(frozen=True, eq=False)
class Parameters:
    """What the E-step needs. The last axis of each array is the true tag, or the chain's state."""

    votes: np.ndarray  # [worker, context, given tag, true tag] log probability
    text: np.ndarray  # [feature, true tag] likelihood; the last row is for unseen features
    prior: np.ndarray  # [true tag] probability, where there is no chain
    transitions: np.ndarray | None = None  # None: tokens are independent
    tag_of: np.ndarray | None = None
    crowd: float = math.inf  # the most independent votes that a token's votes are worth


@dataclass(frozen=True, eq=False)
class Counts:
    """Expected counts, shaped like the parameters that they estimate."""

    votes: np.ndarray
    tags: np.ndarray
    text: np.ndarray = field(default_factory=lambda: np.zeros(()))
    pairs: np.ndarray = field(default_factory=lambda: np.zeros(()))
    log_likelihood: float = 0.0  # of independent tokens only

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(add, vars(self).values(), vars(other).values()))

    def __mul__(self, weight: float) -> "Counts":
        return Counts(*(weight * part for part in vars(self).values()))

    def distance(self, other: "Counts") -> float:
        """How many votes moved to another true tag, as a share of the votes for a label."""
        marks = self.votes[:, :, 1:].sum()
        return float(np.abs(self.votes - other.votes).sum() / 2 / max(marks, 1))


@dataclass(frozen=True, eq=False)
class Fit:
    parameters: Parameters
    counts: Counts
    iterations: int
    converged: bool


def run(
    shards: Shards,
    parameters: Parameters,
    maximise: Callable[[Counts, Parameters], Parameters],
    max_iter: int,
    tol: float,
    progress: Callable[[int, int], None] | None = None,
) -> Fit:
    """Alternate E and M steps until the counts move less than `tol`, or for `max_iter` steps."""
    counts, converged, iteration = None, False, 0
    while counts is None or not (converged or iteration >= max_iter):
        previous, counts = counts, shards.sum(expect, parameters)
        parameters = maximise(counts, parameters)
        converged = tol > 0 and previous is not None and counts.distance(previous) < tol
        iteration += 1
        if progress:
            progress(iteration, max_iter)
    return Fit(parameters, counts, iteration, converged)


def expect(shard: Shard, parameters: Parameters) -> Counts:
    """The E-step on one shard."""
    if parameters.transitions is None:
        shares, log_sums = weigh_votes(shard, parameters)
        votes, tags = _count_votes(shard, shares * shard.sizes[:, None], parameters.votes.shape)
        return Counts(votes, tags, log_likelihood=float((log_sums * shard.sizes).sum()))
    *by_state, pairs = _count_states(shard, parameters, parameters.transitions)
    by_pattern, by_feature = (by_tag(counts, parameters.tag_of) for counts in by_state)
    text = np.zeros(parameters.text.shape)
    kernels.share_out(np.arange(len(by_feature) + 1), shard.keys, by_feature, text)
    return Counts(*_count_votes(shard, by_pattern, parameters.votes.shape), text, pairs)


def count_plain_votes(shard: Shard, votes_mask: np.ndarray) -> Counts:
    """The counts if each token's truth were split like its votes: where EM starts."""
    by_pattern = vote_shares(shard, votes_mask) * shard.sizes[:, None]
    return Counts(*_count_votes(shard, by_pattern, (*votes_mask.shape, votes_mask.shape[-1])))


def vote_shares(shard: Shard, votes_mask: np.ndarray) -> np.ndarray:
    """(P, K) each tag's share of the votes; `votes_mask[worker, context, tag]` says which count."""
    n_tags = votes_mask.shape[-1]
    pattern = np.arange(len(shard.sizes)).repeat(np.diff(shard.cell_bounds))
    slots = pattern * n_tags + shard.cells % n_tags
    votes = np.bincount(slots, votes_mask.ravel()[shard.cells], len(shard.sizes) * n_tags)
    votes = _hold(shard, votes.astype(float).reshape(-1, n_tags))
    return votes / votes.sum(axis=1, keepdims=True)


def weigh_votes(shard: Shard, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """(P, K) each tag's likelihood given a pattern's votes, times its prior if there is no chain,
    scaled to sum to 1; and (P,) the log of the sum before that."""
    table = np.ascontiguousarray(parameters.votes).reshape(-1, len(parameters.prior))
    log_prior = np.log(parameters.prior) * (parameters.transitions is None)
    shares, log_sums = np.empty((len(shard.sizes), len(log_prior))), np.empty(len(shard.sizes))
    kernels.pattern_likelihoods(
        shard.cell_bounds, shard.cells, table, log_prior, float(parameters.crowd), shares, log_sums
    )
    return _hold(shard, shares), log_sums


def solve(shard: Shard, parameters: Parameters) -> Lattice:
    """Forward-backward on the votes and the text. The parameters must have a chain."""
    assert parameters.transitions is not None
    *evidence, reading = _evidence(shard, parameters)
    sizes = kernels.states_of(reading), kernels.columns_of(shard.features, reading)
    likelihoods = np.empty((len(shard.patterns), reading.shape[1]))
    kernels.token_likelihoods(*sizes, *evidence, likelihoods)
    if len(reading):
        likelihoods *= reading
    return Lattice(likelihoods, shard.bounds, parameters.transitions, parameters.tag_of)


def normalised(counts: np.ndarray, axis: int) -> np.ndarray:
    """Probabilities from counts that already include their prior."""
    return counts / counts.sum(axis=axis, keepdims=True)


def expected_log(counts: np.ndarray, axis: int) -> np.ndarray:
    """The variational update: E[log p] under the Dirichlet with these counts."""
    return digamma(counts) - digamma(counts.sum(axis=axis, keepdims=True))


def _count_states(shard: Shard, parameters: Parameters, steps: np.ndarray) -> list[np.ndarray]:
    """A chain's expected states for each pattern and for each text feature, and its transitions."""
    n_states = steps.shape[1]
    counts = [np.zeros((len(rows), n_states)) for rows in (shard.sizes, shard.keys, steps)]
    if n_states == 3 and shard.reading is None:
        columns, evidence = kernels.columns_of(shard.features, steps), _evidence(shard, parameters)
        kernels.count_three_states(columns, shard.bounds, *evidence[:-1], steps, *counts)
        return counts
    lattice, tokens = solve(shard, parameters), np.arange(len(shard.patterns) + 1)
    for rows, table in zip((shard.patterns[:, None], shard.features), counts, strict=False):
        kernels.share_out(tokens * rows.shape[1], rows.ravel(), lattice.by_state, table)
    return [*counts[:2], lattice.pairs]


def _evidence(shard: Shard, parameters: Parameters) -> tuple[np.ndarray, ...]:
    """Patterns and features, each with its table, and the reading; a column for each state."""
    tables = [weigh_votes(shard, parameters)[0], parameters.text.take(shard.keys, axis=0)]
    tables.append(parameters.text[:0] if shard.reading is None else shard.reading)
    if parameters.tag_of is not None:
        tables = [table.take(parameters.tag_of, axis=1) for table in tables]
    return shard.patterns, tables[0], shard.features, tables[1], tables[2]


def _hold(shard: Shard, by_pattern: np.ndarray) -> np.ndarray:
    """Give the patterns with a known tag that tag alone."""
    held = np.flatnonzero(shard.held != FREE)
    by_pattern[held] = 0
    by_pattern[held, shard.held[held]] = 1
    return by_pattern


def _count_votes(
    shard: Shard, by_pattern: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    votes = np.zeros(shape)
    kernels.share_out(shard.cell_bounds, shard.cells, by_pattern, votes.reshape(-1, shape[-1]))
    return votes, np.einsum("pk->k", by_pattern)
