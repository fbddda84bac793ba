"""The two steps of CRF-MA.

A passage's weights sum to 1, so all its judgments share one partition function and enter the
M-step only as expected tag counts. Time and memory therefore follow the text, not the crowd.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import TagSet
from crowdlab.taggers.epochs import Arrays
from crowdlab.taggers.features import Features
from crowdlab.taggers.likelihood import Chains, count_pairs, path_scores
from crowdlab.taggers.linear import LinearChain
from crowdlab.taggers.passages import Answers, Passages
from crowdlab.taggers.reliability import agreement, consensus_tags

STEPS_A_ROUND = 15
"""L-BFGS iterations in an M-step, which starts from the last round's weights."""


@dataclass(frozen=True, eq=False)
class Weighing:
    """The E-step on some passages."""

    chains: Chains
    shares: np.ndarray  # for each answer, the chance that it is its passage's right one
    loss: float  # the negative log-likelihood for each token

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        transitions: np.ndarray,
        reliability: np.ndarray,
        passages: Passages,
        answers: Answers,
        tagset: TagSet,
    ) -> "Weighing":
        chains = Chains(scores, passages.bounds, tagset, transitions)
        prior = reliability[answers.worker]
        prior = prior / np.bincount(answers.passage, prior)[answers.passage]
        joint = np.log(prior) - chains.log_partitions[answers.passage]
        joint += path_scores(scores[answers.rows, answers.tags], transitions, answers)
        totals = np.full(len(passages), -np.inf)
        np.logaddexp.at(totals, answers.passage, joint)
        loss = -totals[np.unique(answers.passage)].sum() / max(len(scores), 1)
        return cls(chains, np.exp(joint - totals[answers.passage]), float(loss))


def expected_tags(answers: Answers, shares: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(tokens, tags): the summed shares of the answers that give each tag."""
    cells = answers.rows * shape[1] + answers.tags
    return np.bincount(cells, shares.repeat(answers.lengths), shape[0] * shape[1]).reshape(shape)


class Mixture:
    """CRF-MA in training. `reliability` has one more entry, for any worker not in the corpus."""

    def __init__(
        self,
        corpus: Corpus,
        tagset: TagSet,
        l2: float,
        sharpness: float,
        validation: Corpus | None = None,
    ) -> None:
        self.tagset, self.l2, self.sharpness, self.workers = tagset, l2, sharpness, corpus.workers
        self.passages, self.answers = self._read(corpus)
        self.validation = self._read(validation) if validation else None
        features = Features.of(self.passages)
        self.matrix = features.matrix(self.passages)
        self.chain = LinearChain(
            features, np.zeros((len(features), len(tagset))), np.zeros((len(tagset),) * 2)
        )
        self._rate(consensus_tags(corpus, self.passages, tagset))

    def train(self, epoch: int) -> Iterator[tuple[float, float]]:
        self._refit(self._weigh().shares)
        weighing = self._weigh()
        self._rate(weighing.chains.best_tags())
        yield 1, weighing.loss

    def validate(self) -> tuple[float, float] | None:
        if not self.validation:
            return None
        passages, answers = self.validation
        scores, transitions = self.chain.scores(passages), self.chain.transitions
        found = Weighing.of(scores, transitions, self.reliability, passages, answers, self.tagset)
        return found.loss, answers.f1(found.chains.best_tags())

    def state(self) -> Arrays:
        chain = self.chain
        return {
            "weights": chain.weights,
            "transitions": chain.transitions,
            "reliability": self.reliability,
        }

    weights = state

    def restore(self, state: Arrays) -> None:
        self.chain = replace(self.chain, weights=state["weights"], transitions=state["transitions"])
        self.reliability = state["reliability"]

    def _read(self, corpus: Corpus) -> tuple[Passages, Answers]:
        passages = Passages.of(corpus)
        return passages, Answers.of(corpus, passages, self.tagset, self.workers)

    def _rate(self, tags: np.ndarray) -> None:
        self.reliability = agreement(self.answers, tags, len(self.workers)) ** self.sharpness

    def _weigh(self) -> Weighing:
        scores, transitions = self.matrix @ self.chain.weights, self.chain.transitions
        return Weighing.of(
            scores, transitions, self.reliability, self.passages, self.answers, self.tagset
        )

    def _refit(self, shares: np.ndarray) -> None:
        n_tags, answers = len(self.tagset), self.answers
        tags = expected_tags(answers, shares, (self.matrix.shape[0], n_tags))
        pairs = count_pairs(answers, n_tags, shares.repeat(answers.lengths))
        # L-BFGS moves rare features far too slowly unless each is scaled by its likely curvature.
        counts = np.append(self.matrix.sum(axis=0), np.full(n_tags, len(tags) / n_tags))
        scale = (0.05 * counts + 2 * self.l2 + 1e-6)[:, None] ** -0.5

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            both = point.reshape(-1, n_tags) * scale
            scores, transitions = self.matrix @ both[:-n_tags], both[-n_tags:]
            chains = Chains(scores, self.passages.bounds, self.tagset, transitions)
            loss = chains.log_partitions.sum() - np.vdot(scores, tags) - np.vdot(transitions, pairs)
            slopes = self.matrix.T @ (chains.expected_tags - tags), chains.expected_pairs - pairs
            slope = (np.vstack(slopes) + 2 * self.l2 * both) * scale
            return loss + self.l2 * np.vdot(both, both), slope.ravel()

        start = (np.vstack([self.chain.weights, self.chain.transitions]) / scale).ravel()
        options = {"maxiter": STEPS_A_ROUND, "maxcor": 5}
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        both = found.x.reshape(-1, n_tags) * scale
        self.chain = replace(self.chain, weights=both[:-n_tags], transitions=both[-n_tags:])
