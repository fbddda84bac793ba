"""The chain of tags from which `auto` takes its second opinion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdlab.aggregate.base import Progress
from crowdlab.aggregate.layer import Layer, Parts, TextScores
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.text import NoText
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.features import Vectors
from crowdlab.aggregate.stages.habits import Habits, WordsInContext, mean_recall
from crowdlab.aggregate.summary import CorpusSummary
from crowdlab.aggregate.token_model import CHAIN_START, DAWID_SKENE_START, TokenModel
from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import OUTSIDE, TagSet
from crowdlab.inference import em
from crowdlab.inference.chain import valid_steps
from crowdlab.inference.packing import rows_of
from crowdlab.inference.shards import Shards
from crowdlab.inference.spelling import Spelling, of_kind

_MOST_PARAMETERS = 2_000_000  # of the workers' tables, of which each shard in flight has a copy


class NoReading:
    """What an encoder adds to the stages, where there is none."""

    def scores(self, corpus: Corpus, chain: "HabitChain") -> TextScores | None:
        """More evidence for the chain."""
        return None

    def vectors(self, corpus: Corpus, evidence: Evidence) -> Vectors:
        """Further features of the candidates, through which checked answers teach."""
        return Vectors(*np.empty((2, len(evidence.spans), 0)))


@dataclass(kw_only=True, eq=False, repr=False)
class HabitChain(TokenModel):
    """HMM-Crowd's chain with the worker model `Habits`.

    Workers err together, so a token's votes count as at most `crowd` independent ones, and in the
    end the votes are tempered against the text: the more so, the more the crowd misses.
    """

    warm_up = (DAWID_SKENE_START, CHAIN_START)

    habits: Habits
    text: bool
    crowd: float
    tempering: float
    pools: bool

    def usage(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """For each token, how common its word was in the fit, and how often it was in a span."""
        words = of_kind(Spelling.of(corpus).lower, WordsInContext.LOWER_CASE)
        counts = np.zeros((2, len(words.number)))
        for layer, fit in zip(self.layers_, self.fits_, strict=True) if self.text else ():
            by_tag = fit.counts.text[rows_of(words.distinct, layer.vocabulary)]
            met, total = by_tag.sum(axis=1), fit.counts.tags.sum() + 1
            rate = (met - by_tag[:, OUTSIDE] + 1 / 3) / (met + 1)
            by_word = np.stack([np.log1p(1000 * met / total) / 2, rate])
            counts = np.maximum(counts, by_word[:, words.number])
        return counts[0], counts[1]

    def _parts(self) -> Parts:
        words = WordsInContext(C.word_prior) if self.text else NoText()
        return Parts(self.habits, words, MarkovChain(prior=0.1), self.crowd, marks_only=True)

    def _tagset(self, labels: Sequence[str], summary: CorpusSummary) -> TagSet:
        """A matrix over many labels is too large to keep, and too empty to estimate. For the rarest
        labels the chain then finds only where spans are, and the votes give each its label."""
        room = int(((_MOST_PARAMETERS / len(summary.judgments)) ** (1 / 3) - 1) / 2)
        room = min(max(room, 1), C.most_labels)
        if not self.pools or len(labels) <= room:
            return TagSet(labels)
        return TagSet(sorted(labels, key=lambda x: -summary.spans[x]), len(labels) - room + 1)

    def _first_counts(self, layer: Layer, shards: Shards) -> em.Counts:
        """Half way between the simpler models and the vote: with two workers a text, the models
        alone come to treat whatever only one of them marked as wrong."""
        voted = shards.sum(em.expect, _plain_vote(layer))
        return (super()._first_counts(layer, shards) + voted) * 0.5

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        fit = super()._fit_layer(layer, shards, counts, progress)
        weight = mean_recall(fit.counts.votes, self.tempering * self.text)
        tempered = replace(fit.parameters, votes=fit.parameters.votes * weight)
        return replace(fit, parameters=tempered)


def _plain_vote(layer: Layer) -> em.Parameters:
    """Parameters under which the chain follows the majority, and a tie goes to the span."""
    n_tags, (for_label, for_tag) = len(layer.tagset), C.plain_vote
    label = (np.arange(n_tags) + 1) // 2
    agreement = for_label * (label[:, None] == label) + for_tag * np.eye(n_tags)
    agreement[OUTSIDE, OUTSIDE] = for_label
    text = np.ones((len(layer.vocabulary) + 1, n_tags))
    votes = agreement * layer.votes_mask[..., None]
    return em.Parameters(votes, text, np.ones(n_tags), valid_steps(layer.tagset).astype(float))
