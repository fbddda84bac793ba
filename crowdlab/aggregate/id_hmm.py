"""The interval-dependent HMM of Huang et al. (2015), reconstructed from its description."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from crowdlab.aggregate.layer import Parts
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.workers import WorkerModel, prior_counts
from crowdlab.aggregate.token_model import Iterations, Prior, TokenModel
from crowdlab.core.errors import InputError
from crowdlab.core.settings import About
from crowdlab.core.tags import TagSet
from crowdlab.inference.em import normalised


@dataclass(frozen=True)
class InOrOut(WorkerModel):
    """A 2 × 2 matrix a worker. One table for the whole crowd tells B from I, so that adjacent
    spans can stay apart."""

    smoothing: float

    def estimate(self, counts: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        inside = np.arange(counts.shape[-1]).clip(max=1)
        merge = np.eye(2)[inside]
        binary = normalised(merge.T @ counts @ merge + prior_counts(2, self.smoothing), axis=2)
        table = binary[:, :, inside][:, :, :, inside]
        crowd = counts.sum(axis=(0, 1)) + prior_counts(len(inside), self.smoothing)
        table[:, :, 1:] *= normalised(crowd[1:], axis=0)
        return np.log(table)


@dataclass(frozen=True)
class Intervals(MarkovChain):
    """A state for each number of tokens since the last switch, outside a span and then inside."""

    horizon: int

    def tag_of(self, tagset: TagSet) -> np.ndarray | None:
        if len(tagset.labels) > 1:
            raise InputError(
                f"id-hmm handles one label, and this corpus has {len(tagset.labels)}: "
                f"{', '.join(tagset.labels)}. Choose hmm-crowd or auto, or keep one label."
            )
        return np.repeat([0, 1, 2], [self.horizon, 1, self.horizon - 1]) if tagset.labels else None

    def steps(self, tagset: TagSet) -> np.ndarray:
        if not tagset.labels:
            return super().steps(tagset)
        n = self.horizon
        steps = np.zeros((2 * n + 1, 2 * n), bool)
        older = np.minimum(np.arange(n) + 1, n - 1)
        steps[np.arange(2 * n), np.concatenate([older, n + older])] = True
        steps[:, n] = True  # a span may begin anywhere
        steps[n:, 0] = True
        return steps


@dataclass(kw_only=True, eq=False, repr=False)
class IDHMM(TokenModel):
    """One label, and a chain whose chance of switching between inside and outside depends on the
    number of tokens d since the last switch, up to `horizon`. So it learns how long spans are.
    Each worker j has a 2 × 2 confusion matrix C_j. It does not read the text.

        p(inside x, votes y) = Π_i τ[x_(i-1), d_(i-1), x_i] × Π_j C_j[x_i, y_ij]

    This is the interval-dependent HMM of Huang et al. (2015), reconstructed
    from its description in Nguyen et al. (ACL 2017).

    >>> import crowdlab
    >>> def judged(worker, *ranges):
    ...     return crowdlab.Judgment(worker, tuple(crowdlab.Span(*r, "WHO") for r in ranges))
    >>> answers = judged("a", (4, 19)), judged("b", (4, 19)), judged("c", (13, 19))
    >>> corpus = crowdlab.Corpus([crowdlab.Unit("1", "For 40 older adults only", answers)])
    >>> IDHMM().fit_predict(corpus).to_frame()["span"].tolist()
    ['40 older adults']
    """

    name = "id-hmm"
    grid = {"smoothing": (0.1, 10.0), "max_iter": (1, 3, 10)}

    max_iter: Iterations = 1
    smoothing: Prior = 0.1
    transition_prior: Prior = 0.1
    horizon: Annotated[int, About("the most tokens counted since the last switch", 2)] = 8

    def _parts(self) -> Parts:
        chain = Intervals(self.transition_prior, self.horizon)
        return Parts(InOrOut(self.smoothing), chain=chain)
