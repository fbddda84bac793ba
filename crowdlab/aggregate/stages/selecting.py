"""Which candidates the answer keeps: those of the vote, unless their scores clearly say otherwise.

Without checked answers there is little to win over a vote, and much to lose: a crowd's stray marks
look like evidence. So a voted span stays unless its score is well below the quorum, and another is
added only well above it. Checked answers make the scores trustworthy, and the rule then gives way
to the threshold with the best expected F1.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdlab.aggregate.decode.candidates import Candidates
from crowdlab.aggregate.decode.selection import above, best_first
from crowdlab.aggregate.decode.tally import Tally
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.aggregate.stages.roles import Crowd

_STEPS = 1000


@dataclass(frozen=True)
class Selector:
    threshold: float
    margin: float  # for the vote's spans and against the others
    phrases: float  # as in `Crowd`; of two phrases, the one with more right words is the better
    standing: float  # of the vote, from 0 to 1
    witnesses: int = 2  # that it takes to agree, unless texts have just one worker

    @classmethod
    def of(cls, crowd: Crowd, vote_share: float) -> "Selector":
        """Where the votes for one mention scatter over many edges, a fixed quorum would empty the
        answer. The quorum falls there, and the vote is no longer a safe start."""
        firm, phrases = min(1, crowd.edges / C.scattered_edges), crowd.phrases
        threshold = (1 - phrases) * firm * C.quorum + phrases * C.phrase_quorum
        margin, standing = C.margin * firm**2 * (1 - phrases), min(1, 2 * vote_share)
        return cls(threshold, margin, phrases, standing, min(2, round(crowd.voters)))

    def trusting(self, weight: float, threshold: float | None = None) -> "Selector":
        """For scores that deserve this much more trust, and are best cut at `threshold`."""
        shift = 0 if threshold is None else (1 - self.phrases) * (threshold - self.threshold)
        standing = self.standing * (1 - weight)
        return replace(self, threshold=self.threshold + weight * shift, standing=standing)

    def __call__(self, found: Candidates, tally: Tally) -> Candidates:
        """The candidates with the `threshold` of each, and the chosen ones among them.

        What everyone marked alike stands. A mention that everyone marked is there, even if its
        edges or its label are in doubt, and needs half the threshold.
        """
        score, voted = found.evidence["score"], found.evidence["exact"].round(9) >= C.quorum
        threshold = self.threshold + self.standing * np.where(voted, -self.margin, self.margin)
        agreed = self.standing * (tally.agreed & (tally.marks >= self.witnesses))
        needed = np.where(tally.unanimous, np.minimum(threshold, self.threshold / 2), threshold)
        enough, lead = score >= needed * (1 - agreed), score - threshold + agreed
        order = np.lexsort((-tally.length, -(lead * tally.length**self.phrases).round(9)))
        found = replace(found, evidence={**found.evidence, "threshold": threshold})
        return best_first(found, order[enough[order]])


def histogram(found: Candidates) -> np.ndarray:
    """For each step of confidence: the spans that no likelier rival beats, their summed confidence,
    and that of all spans."""
    step, kept = (found.confidence * _STEPS).round().astype(np.int64), above(found, 0).chosen
    weights = kept, kept * found.confidence, found.confidence
    return np.stack([np.bincount(step, each, _STEPS + 1) for each in weights])


def best_threshold(counts: np.ndarray, missed: float) -> float:
    """The threshold with the best expected F1, from a `histogram`. For each right span among the
    candidates, `missed` more are not among them.

    A span raises F1 if it is likelier than half the F1 (Lipton, Elkan and Naryanaswamy 2014).
    """
    kept, right, every = counts[:, ::-1].cumsum(axis=1) + 1
    return round(float((right / (kept + every[-1] * (1 + missed))).max()), 5)
