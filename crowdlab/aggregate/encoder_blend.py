"""One layer of labels between two models of the text: `auto`'s word counts and the encoder."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdlab.aggregate.layer import Layer
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import OUTSIDE, find_runs
from crowdlab.inference import em
from crowdlab.inference.chain import Lattice, to_likelihoods, valid_steps
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import InMemory
from crowdlab.inference.spelling import Spelling
from crowdlab.neural.windows import Targets

log = logging.getLogger(__name__)

_ENOUGH_SPANS = 2000  # with fewer to learn from, the heads are surer than they should be
_SMOOTHING = 0.2


class Mentions:
    """The capitalised tokens, grouped by document and word.

    Other words are left alone: "of" is inside a span as often as not, whatever it was last time.
    """

    def __init__(self, corpus: Corpus) -> None:
        initials = [
            unit.text[start].isupper()
            for position, unit in enumerate(corpus)
            for start in corpus.tokens[position][:, 0].tolist()
        ]
        self.rows = np.flatnonzero(initials)
        document = corpus.document_numbers.repeat(np.diff(corpus.tokens.bounds))[self.rows]
        word, distinct = Spelling.of(corpus).lower.take(self.rows)
        self.group, _ = pd.factorize(document * len(distinct) + word)

    def evidence(self, posteriors: np.ndarray) -> np.ndarray:
        """(T, K) log scores: how much of each tag's label the word's other mentions have."""
        label_of = (np.arange(posteriors.shape[1]) + 1) // 2
        own = posteriors[self.rows] @ np.eye(label_of[-1] + 1)[label_of]
        totals = np.zeros_like(own)
        np.add.at(totals, self.group, own)
        others = np.log(totals[self.group] - own + _SMOOTHING)
        scores = np.zeros_like(posteriors)
        scores[self.rows] = (others - others[:, :1])[:, label_of]
        return scores


class Blend:
    """The fit of one layer as the rounds go on. Every table is `auto`'s to the power 1 - w, times
    the encoder's to the power w: a weight of 0 gives `auto` exactly."""

    def __init__(self, layer: Layer, fit: em.Fit, corpus: Corpus) -> None:
        self.layer, self.fit, self._auto = layer, fit, fit
        self._votes = layer.votes(corpus)
        self.shard = layer.pack(corpus, self._votes, {}, None).renumber(layer.vocabulary)
        self._marked: list[int] = []  # tokens in a span: of `auto`'s answer, then of each round's

    def earned_weight(self, scores: np.ndarray, transitions: np.ndarray, tags: np.ndarray) -> float:
        """The weight for a reading of unseen text, by how well it matches the answer `tags`.

        It is full if the reading matches as well as the workers do, and none at half that.
        """
        bounds, votes = self.shard.bounds, self._votes
        read = Lattice.of_scores(scores, bounds, self.layer.tagset, transitions).best_tags()
        text = Targets([tags], bounds).f1([read])
        workers = Targets([tags[votes.token_rows()]], votes.bounds).f1([votes.tags])
        spans = len(find_runs(tags.clip(min=OUTSIDE), bounds)[0])
        skill = np.clip(2 * text / workers - 1, 0, 1) if workers else 0
        weight = float(skill * min(1, spans / _ENOUGH_SPANS))
        log.info(
            f"On {spans:,} spans, the encoder matches the crowd with an F1 of {text:.2f} and a "
            f"worker with {workers:.2f}, so its reading gets the weight {weight:.2f} of 1."
        )
        return weight

    def update(
        self,
        scores: np.ndarray,
        transitions: np.ndarray,
        learned: np.ndarray,
        weight: float,
        vote_weight: float,
        mentions: Mentions | None,
    ) -> None:
        """Take in a reading that `learned` these tags, and estimate the workers in its light."""
        self._marked.append(int(np.count_nonzero(learned)))
        auto = self._auto.parameters
        assert auto.transitions is not None
        transitions = transitions + self._leaning() * (np.arange(len(transitions)) != OUTSIDE)
        steps = np.exp(weight * np.vstack([transitions, transitions[0]]))
        parameters = replace(
            self.fit.parameters,
            text=auto.text ** (1 - weight),
            transitions=auto.transitions ** (1 - weight) * steps * valid_steps(self.layer.tagset),
        )

        def maximise(counts: em.Counts, previous: em.Parameters) -> em.Parameters:
            votes = vote_weight * self.layer.maximise(counts).votes
            return replace(previous, votes=(1 - weight) * auto.votes + weight * votes)

        self.scores = weigh(self.shard, parameters, scores, weight, mentions)
        self.shard = replace(self.shard, reading=to_likelihoods(self.scores, floor=-50))
        fit = em.run(InMemory([self.shard]), parameters, maximise, max_iter=1, tol=0)
        self.fit = replace(fit, counts=self._auto.counts * (1 - weight) + fit.counts * weight)

    def _leaning(self) -> float:
        """Log odds for each token in a span: the share of `auto`'s marked tokens lost so far.

        The best path drops long spans, whose probability is spread over many edges, and each round
        learns to drop more. A fixed leaning runs away in the other direction with a good encoder.
        """
        first, last = self._marked[0], self._marked[-1]
        return (first - last) / first if last < first else 0


def weigh(
    shard: Shard,
    parameters: em.Parameters,
    scores: np.ndarray,
    weight: float,
    mentions: Mentions | None,
) -> np.ndarray:
    """The encoder's log evidence: its scores, and what they and the votes say of other mentions."""
    if mentions:
        read = replace(shard, reading=to_likelihoods(weight * scores, floor=-50))
        scores = scores + mentions.evidence(em.solve(read, parameters).posteriors)
    return weight * scores
