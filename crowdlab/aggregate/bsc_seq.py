"""BSC-seq (Simpson and Gurevych 2019)."""

from dataclasses import dataclass

import numpy as np

from crowdlab.aggregate.layer import Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.text import Words
from crowdlab.aggregate.parts.workers import WorkerModel
from crowdlab.aggregate.token_model import (
    CHAIN_START,
    DAWID_SKENE_START,
    Iterations,
    Prior,
    TokenModel,
)
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import TagSet
from crowdlab.inference.em import expected_log
from crowdlab.inference.packing import Votes


@dataclass(frozen=True)
class Sequential(WorkerModel):
    """A confusion matrix for each tag that the worker gave the token before."""

    smoothing: float
    accuracy_prior: float

    def n_contexts(self, n_tags: int) -> int:
        return n_tags

    def contexts(self, votes: Votes, corpus: Corpus, n_tags: int) -> np.ndarray:
        return votes.previous_tags()

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        n_tags = counts.shape[-1]
        possible = TagSet(map(str, range(n_tags // 2))).allowed[:, :, None]
        prior = np.where(possible, self.smoothing + self.accuracy_prior * np.eye(n_tags), 1e-6)
        return expected_log(counts + prior, axis=2)


@dataclass(kw_only=True, eq=False, repr=False)
class BSCSeq(TokenModel):
    """HMM-Crowd in which a vote also depends on the same worker's previous vote. A worker who has
    begun a span tends to go on with it, so a long span is not counted as many independent votes.

        p(t, v, y) = Π_i τ[t_(i-1), t_i] × Ω[t_i, v_i] × Π_j C_j[t_i, y_(i-1)j, y_ij]

    Every table takes the variational update. It stops early by default: workers miss the same
    things, which further iterations come to treat as the truth. Simpson and Gurevych, "A Bayesian
    Approach for Sequence Tagging with Crowds", EMNLP 2019.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(BSCSeq().fit_predict(corpus)).f1, 2)
    0.9
    """

    name = "bsc-seq"
    warm_up = (DAWID_SKENE_START, CHAIN_START)
    grid = {"smoothing": (0.3, 3.0), "max_iter": (1, 3, 10)}

    max_iter: Iterations = 1
    smoothing: Prior = 3.0
    accuracy_prior: Prior = 10.0
    transition_prior: Prior = 0.1
    emission_prior: Prior = 0.4

    def _parts(self) -> Parts:
        workers = Sequential(self.smoothing, self.accuracy_prior)
        return Parts(workers, Words(self.emission_prior), MarkovChain(self.transition_prior))
