"""Chains: how likely each tag is after the tags before it. No chain allows an I without its B."""

from dataclasses import dataclass

import numpy as np

from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import valid_steps
from crowdlab.inference.em import expected_log


@dataclass(frozen=True)
class MarkovChain:
    """A probability for each tag after each tag, under a Dirichlet prior."""

    prior: float

    def tag_of(self, tagset: TagSet) -> np.ndarray | None:
        """Each state's tag, if the states are not simply the tags."""
        return None

    def steps(self, tagset: TagSet) -> np.ndarray:
        """(S + 1, S) which state may follow which; the last row starts a unit."""
        return valid_steps(tagset)

    def initial(self, tagset: TagSet, tag_prior: np.ndarray) -> np.ndarray:
        """Independent tags, but for the forbidden steps."""
        tag_of = self.tag_of(tagset)
        return self.steps(tagset) * (tag_prior if tag_of is None else tag_prior[tag_of])

    def estimate(self, tagset: TagSet, pairs: np.ndarray) -> np.ndarray:
        steps = self.steps(tagset)
        counts = np.where(steps, pairs + self.prior, 1e-12)
        return steps * np.exp(np.maximum(expected_log(counts, axis=1), -50))
