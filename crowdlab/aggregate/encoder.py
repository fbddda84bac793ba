"""The method `encoder`: `auto`, with a pretrained encoder's reading in place of word counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd

from crowdlab.aggregate.auto import Auto
from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.aggregate.encoder_blend import Blend, Mentions, weigh
from crowdlab.aggregate.encoder_vectors import SpanVectors
from crowdlab.aggregate.layer import TextScores
from crowdlab.aggregate.stages.chain import HabitChain, NoReading
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.features import Vectors
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known, Span
from crowdlab.core.settings import About, Seed
from crowdlab.core.tags import OUTSIDE
from crowdlab.inference.shards import InMemory
from crowdlab.neural.backbone import DEFAULT_MODEL, Backbone, Cache, Context, FineTune, Model
from crowdlab.neural.device import Device
from crowdlab.neural.reader import Folds, seeded
from crowdlab.neural.windows import UNANSWERED, Targets

_TUNING_ROUNDS = 2
_TRUSTED = 0.25, 0.75  # between these weights of the reading, the chain takes over from the vote
_TICKS = 100  # of progress, for encoding and for each round


@dataclass(kw_only=True, eq=False, repr=False)
class Encoder(Auto):
    """Workers miss the same things, which only a model that reads the text can recover.

    From `auto`'s answer, each round trains CRF heads on the encoder's states, reads each document
    with a head that never saw it, estimates the workers again, and decodes votes and reading
    together. The reading's weight is fixed in the first round, before it can feed on itself, by how
    well it matches the crowd; `weights_` has it for each layer of labels.

        p(t, y | text) ∝ p_auto(t, words, y)^(1 - w) × (exp(CRF(t | text)) × p(y | t)^vote_weight)^w

    Checked answers teach it through the encoder's states too, as `SpanVectors` describes.

    Scoring the hidden tags with an encoder follows Neural-Hidden-CRF (Chen et al., KDD 2023).

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> model = Encoder(model="sentence-transformers/all-MiniLM-L6-v2", rounds=1)
    >>> crowdlab.evaluate(model.fit_predict(corpus)).f1 > 0.84
    True
    """

    name = "encoder"
    runs_on_shards = False
    pools_labels = False  # the encoder is there to tell them apart
    grid = {"vote_weight": (0.3, 0.6)}

    vote_weight: Annotated[float, About("the weight of the votes against the reading", 0)] = 0.3
    model: Model = DEFAULT_MODEL
    fine_tune: FineTune = False
    rounds: Annotated[int, About("the most rounds of learning from the answer so far", 1)] = 5
    weight: Annotated[
        float | None, About("the encoder's say, 0 to 1; unset, its skill decides")
    ] = None
    context: Context = True
    mentions: Annotated[bool, About("a name's mentions in a document tend to agree")] = True
    cache: Cache = False
    device: Device = "auto"
    seed: Seed = 0

    def explain(self, corpus: Corpus, position: int, span: Span) -> pd.DataFrame:
        """Where the chain mostly decides, the evidence is its log odds of the span against O."""
        table = super().explain(corpus, position, span)
        if np.mean(self.weights_) > 0.5:
            tagset = self.chain_.layer_of(span.label).tagset
            reading = self.reading_.scores(corpus.document_of(position), self.chain_)
            assert reading is not None
            scores = reading[tagset.labels][corpus[position].id]
            tags = tagset.encode([span], corpus.tokens[position])
            chain = self.chain_.explain(corpus, position, span)
            votes, words = (chain["evidence"][chain["kind"] == k] for k in ("worker", "text"))
            read = (scores[np.arange(len(tags)), tags] - scores[:, OUTSIDE]).sum()
            table.loc[table["kind"] != "checks", "evidence"] = [*votes, words.sum() + read]
        return table

    def _fit(
        self, corpus: Corpus, known: Known, start: Aggregator | None, progress: Progress
    ) -> None:
        self._check_settings()
        weight = 0 if self.weight is None else self.weight
        if not (isinstance(weight, int | float) and 0 <= weight <= 1):
            raise InputError(f"`weight` is {weight!r}. Give a number from 0 to 1.")
        backbone = Backbone(str(self.model), self.device, self.cache)
        ticks = _TICKS * (1 + self.rounds + _TUNING_ROUNDS * self.fine_tune)
        self.weights_: list[float] = []
        self.fit_shards(InMemory.split(corpus))
        with seeded(self.seed) as rng:
            for done in self._learn(corpus, backbone, rng):
                progress(int(_TICKS * done), ticks)
        self.lessons_ = self.learn(corpus, known).lessons_

    def _learn(
        self, corpus: Corpus, backbone: Backbone, rng: np.random.Generator
    ) -> Iterator[float]:
        """Fit, yielding the stages done: the encoding, then each round."""
        windows, chain = backbone.windows(corpus, self.context), self.chain_
        yield from backbone.encode(windows)

        bounds, tagsets = corpus.tokens.bounds, [layer.tagset for layer in chain.layers_]
        looked = np.repeat([bool(unit.judgments) for unit in corpus], np.diff(bounds))
        mentions = Mentions(corpus) if self.mentions else None
        blends = [Blend(*each, corpus) for each in zip(chain.layers_, chain.fits_, strict=True)]
        self.weights_ = [0.0] * len(blends)
        folds = Folds(backbone, tagsets)
        self.n_iter_, self.converged_ = 0, False
        while self.n_iter_ < self._frozen_rounds() + _TUNING_ROUNDS * self.fine_tune:
            given = Targets.of(corpus, self.predict(corpus).spans, tagsets).tags
            tags = [np.where(looked, each, UNANSWERED) for each in given]
            targets = Targets(tags, bounds)
            if self.n_iter_ == 0:
                folds.start(windows, targets)
            elif self.n_iter_ == self._frozen_rounds():
                folds.thaw()
            yield from (1 + self.n_iter_ + share for share in folds.learn(windows, targets, rng))
            readings = zip(folds.read(windows, bounds[-1]), folds.transitions(), strict=True)
            for number, (blend, read) in enumerate(zip(blends, readings, strict=True)):
                if self.weight is not None:
                    self.weights_[number] = self.weight
                elif self.n_iter_ == 0:
                    self.weights_[number] = blend.earned_weight(*read, tags[number])
                blend.update(
                    *read, given[number], self.weights_[number], self.vote_weight, mentions
                )
            chain.fits_, self.reading_ = [blend.fit for blend in blends], _Round(blends)
            if self.n_iter_ == 0:
                trust = float(np.interp(np.mean(self.weights_), _TRUSTED, [0, 1]))
                self.scorer_ = self.scorer_.trusting(trust)
                self.selector_ = self.selector_.trusting(trust)
            self.n_iter_ += 1
        found = self.weigh(corpus).found
        vectors = SpanVectors.fit(corpus, backbone, windows, found) if len(found) else None
        self.reading_ = _Reading(folds, self.weights_, self.context, self.mentions, vectors)

    def _frozen_rounds(self) -> int:
        """A reading of little weight changes the answer too little to need every round."""
        return max(1, math.ceil(self.rounds * max(self.weights_)))

    def _state(self) -> dict[str, Any]:
        reading = self.reading_
        assert isinstance(reading, _Reading)
        return super()._state() | {
            "encoder": reading.folds.backbone.identity(),
            "weights": self.weights_,
            "readers": [reader.arrays() for reader in reading.folds.readers],
            "vectors": reading.span_vectors and vars(reading.span_vectors),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.device = "auto"  # the machine that fitted it may have had another
        backbone = Backbone.reopen(self.model, state["encoder"], self.cache)
        self.weights_ = state["weights"]
        folds = Folds(backbone, [layer.tagset for layer in self.chain_.layers_])
        for reader, arrays in zip(folds.readers, state["readers"], strict=True):
            reader.restore(arrays)
        vectors = SpanVectors(**state["vectors"]) if state.get("vectors") else None
        self.reading_ = _Reading(folds, self.weights_, self.context, self.mentions, vectors)


@dataclass(eq=False)
class _Round(NoReading):
    """The reading of the corpus that is being fitted, as the latest round left it."""

    blends: list[Blend]

    def scores(self, corpus: Corpus, chain: HabitChain) -> TextScores:
        return _by_unit(corpus, {each.layer.tagset.labels: each.scores for each in self.blends})


@dataclass(eq=False)
class _Reading(NoReading):
    """What the fitted heads and the encoder's states say of any corpus."""

    folds: Folds
    weights: list[float]
    context: bool
    mentions: bool
    span_vectors: SpanVectors | None

    def scores(self, corpus: Corpus, chain: HabitChain) -> TextScores:
        windows = self.folds.backbone.windows(corpus, self.context)
        read = self.folds.read(windows, corpus.tokens.bounds[-1])
        mentions, by_layer = Mentions(corpus) if self.mentions else None, {}
        for layer, fit, weight, scores in zip(
            chain.layers_, chain.fits_, self.weights, read, strict=True
        ):
            shard = layer.pack(corpus, layer.votes(corpus), {}, None).renumber(layer.vocabulary)
            by_layer[layer.tagset.labels] = weigh(shard, fit.parameters, scores, weight, mentions)
        return _by_unit(corpus, by_layer)

    def vectors(self, corpus: Corpus, evidence: Evidence) -> Vectors:
        if self.span_vectors is None:
            return super().vectors(corpus, evidence)
        backbone = self.folds.backbone
        windows = backbone.windows(corpus, self.context)
        return self.span_vectors(corpus, backbone, windows, evidence.spans)


def _by_unit(corpus: Corpus, by_layer: dict[tuple[str, ...], np.ndarray]) -> TextScores:
    rows = {unit.id: corpus.tokens.rows(position) for position, unit in enumerate(corpus)}
    return {labels: {key: s[rows[key]] for key in rows} for labels, s in by_layer.items()}
