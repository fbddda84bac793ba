"""A probability for each candidate span.

    confidence = (1 - g) × the weighted vote + g × the chain's tempered probability

The chain reads the text and the workers' habits, but it needs data, and it merges spans where the
workers disagree on edges. So its share g grows with the number of spans and the agreement on edges,
and is greatest with about four workers a text.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.roles import Crowd

Weights = dict[str, float]


@dataclass(frozen=True)
class Scorer:
    """A candidate has a `confidence` that exactly it is right, and a `score` that decides. Each is
    a weighted mean of its evidence, and for short spans the two are the same."""

    confidence: Weights
    score: Weights
    tempering: float

    @classmethod
    def of(cls, crowd: Crowd, vote_share: float) -> "Scorer":
        """Nobody agrees on the edges of a long phrase, so there part of the score is for its words.
        Its probability under the chain is spread over many edges, and needs no tempering."""
        voters = crowd.voters / C.best_voters
        chain = (1 - vote_share) * (crowd.spans + C.head_start) * min(voters, 1 / voters)
        share = chain / (chain + vote_share * C.enough_spans)
        share *= min(1, crowd.edges / C.firm_edges) ** (2 * vote_share)
        confidence = {"weighted_vote": 1 - share, "chain": share}
        words = {"words": 1 - C.chain_in_words, "chain_words": C.chain_in_words}
        score = mix(confidence, words, C.words_credit * crowd.phrases)
        return cls(confidence, score, C.tempering ** (1 - crowd.phrases))

    def trusting(self, reading: float) -> "Scorer":
        """For a chain in which an encoder's reading has this weight. A vote would only hold such a
        chain back, so at full weight the answer is its own likeliest tagging."""
        share = max(self.confidence["chain"], C.read_share)
        confidence = mix(self.confidence, {"weighted_vote": 1 - share, "chain": share}, reading)
        score = mix(self.score, {"on_path": 0.5, "chain": 0.5}, reading)
        return replace(self, confidence=confidence, score=score)

    def __call__(self, evidence: Evidence) -> np.ndarray:
        """The confidences, and in a second row the scores if they differ."""
        rows = [self.confidence] if self.confidence == self.score else [self.confidence, self.score]
        return np.stack([evidence.average(weights) for weights in rows])


def mix(one: Mapping[str, float], other: Mapping[str, float], share: float) -> Weights:
    """The weights that lie this `share` of the way from `one` to `other`."""
    mixed = {k: (1 - share) * one.get(k, 0) + share * other.get(k, 0) for k in [*one, *other]}
    return {name: weight for name, weight in mixed.items() if weight or name in one}
