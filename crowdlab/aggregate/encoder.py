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
from crowdlab.aggregate.layer import Layer
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known, Span
from crowdlab.core.settings import About, Seed
from crowdlab.core.tags import OUTSIDE
from crowdlab.decode.probability import Calibration
from crowdlab.inference.shards import InMemory
from crowdlab.neural.backbone import DEFAULT_MODEL, Backbone, Cache, Context, FineTune, Model
from crowdlab.neural.device import Device
from crowdlab.neural.reader import Folds, seeded
from crowdlab.neural.windows import UNANSWERED, Targets

_TUNING_ROUNDS = 2
_TICKS = 100  # of progress, for encoding and for each round


@dataclass(kw_only=True, eq=False, repr=False)
class Encoder(Auto):
    """Workers miss the same things, which only a model that reads the text can recover.

    From `auto`'s answer, each round trains CRF heads on the encoder's states, reads each document
    with a head that never saw it, estimates the workers again, and decodes votes and reading
    together. The reading's weight is fixed in the first round, before it can feed on itself, by how
    well it matches the crowd; `weights_` has it for each layer of labels.
    """

    name = "encoder"
    runs_on_shards = False
    grid = {"vote_weight": (0.3, 0.6)}

    vote_weight: Annotated[float, About("the weight of the votes against the reading", 0)] = 0.3
    model: Model = DEFAULT_MODEL
    fine_tune: FineTune = False
    rounds: Annotated[int, About("the most rounds of learning from the answer so far", 1)] = 5
    weight: Annotated[float | None, About("the reading's, 0 to 1; by default it is earned")] = None
    context: Context = True
    mentions: Annotated[bool, About("a name's mentions in a document tend to agree")] = True
    cache: Cache = True
    device: Device = "auto"
    seed: Seed = 0

    def explain(self, corpus: Corpus, position: int, span: Span) -> pd.DataFrame:
        table = super().explain(corpus, position, span)
        units = next(each for each in corpus.documents() if range(len(corpus))[position] in each)
        layer = self._layer_of(span.label)
        scores = self._reading(corpus.select(units))[layer.tagset.labels][corpus[position].id]
        tags = layer.tagset.encode([span], corpus.tokens[position])
        odds = (scores[np.arange(len(tags)), tags] - scores[:, OUTSIDE]).sum()
        words = table["kind"] == "text"
        text = ["text", "text", odds + table.loc[words, "evidence"].sum()]
        table = table[~words].reset_index(drop=True)
        table.loc[len(table)] = text
        return table

    def _fit(
        self, corpus: Corpus, known: Known, start: Aggregator | None, progress: Progress
    ) -> None:
        self._check_settings()
        weight = 0 if self.weight is None else self.weight
        if not (isinstance(weight, int | float) and 0 <= weight <= 1):
            raise InputError(f"`weight` is {weight!r}. Give a number from 0 to 1.")
        backbone, calibration = Backbone(str(self.model), self.device, self.cache), Calibration()
        ticks = _TICKS * (1 + self.rounds + _TUNING_ROUNDS * self.fine_tune)
        # A model that was held to the known answers would look surer of them than it is.
        fits = [{}, known] if known else [known]
        for number, held in enumerate(fits):
            with seeded(self.seed) as rng:
                for done in self._learn(corpus, held, backbone, rng):
                    progress(number * ticks + int(_TICKS * done), len(fits) * ticks)
            if held is not known:
                answered = corpus.select(corpus.positions[unit] for unit in known)
                calibration = self._calibrate(answered, known)
        self.calibration_ = calibration

    def _learn(
        self, corpus: Corpus, known: Known, backbone: Backbone, rng: np.random.Generator
    ) -> Iterator[float]:
        """Fit, yielding the stages done: the encoding, then each round."""
        self.fit_shards(InMemory.split(corpus), known)
        windows = backbone.windows(corpus, self.context)
        yield from backbone.encode(windows)

        bounds = corpus.tokens.bounds
        looked = np.repeat([bool(u.judgments) or u.id in known for u in corpus], np.diff(bounds))
        mentions = Mentions(corpus) if self.mentions else None
        blends = [
            Blend(*each, corpus, known) for each in zip(self.layers_, self.fits_, strict=True)
        ]
        self.weights_ = [0.0] * len(blends)
        self._folds = folds = Folds(backbone, [layer.tagset for layer in self.layers_])
        self.n_iter_, self.converged_ = 0, False
        while self.n_iter_ < self._frozen_rounds() + _TUNING_ROUNDS * self.fine_tune:
            tags = [np.where(looked, blend.answer(self), UNANSWERED) for blend in blends]
            targets = Targets(tags, bounds)
            if self.n_iter_ == 0:
                folds.start(windows, targets)
            elif self.n_iter_ == self._frozen_rounds():
                folds.thaw()
            yield from (1 + self.n_iter_ + share for share in folds.learn(windows, targets, rng))
            readings = zip(folds.read(windows, bounds[-1]), folds.transitions(), strict=True)
            for number, (blend, reading) in enumerate(zip(blends, readings, strict=True)):
                if self.weight is not None:
                    self.weights_[number] = self.weight
                elif self.n_iter_ == 0:
                    self.weights_[number] = blend.earned_weight(*reading, tags[number])
                blend.update(*reading, self.weights_[number], self.vote_weight, mentions)
            self.fits_ = [blend.fit for blend in blends]
            self.n_iter_ += 1

    def _frozen_rounds(self) -> int:
        """A reading of little weight changes the answer too little to need every round."""
        return max(1, math.ceil(self.rounds * max(self.weights_)))

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        return self.predict_reading(corpus, self._reading(corpus), threshold)

    def _reading(self, corpus: Corpus) -> dict[tuple[str, ...], dict[str, np.ndarray]]:
        folds, tokens = self._folds, corpus.tokens
        by_layer = folds.read(folds.backbone.windows(corpus, self.context), tokens.bounds[-1])
        mentions = Mentions(corpus) if self.mentions else None
        reading = {}
        for layer, fit, weight, scores in zip(
            self.layers_, self.fits_, self.weights_, by_layer, strict=True
        ):
            shard = layer.pack(corpus, layer.votes(corpus), {}, None).renumber(layer.vocabulary)
            evidence = weigh(shard, fit.parameters, scores, weight, mentions)
            by_unit = {unit.id: evidence[tokens.rows(place)] for place, unit in enumerate(corpus)}
            reading[layer.tagset.labels] = by_unit
        return reading

    def _trust(self, layer: Layer) -> bool:
        """The votes guard the answer, or the chain decides alone. A guard that is nearly off
        admits every faint span, and the next round learns those."""
        return self.weights_[self.layers_.index(layer)] > 0.5

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "encoder": self._folds.backbone.identity(),
            "weights": self.weights_,
            "readers": [reader.arrays() for reader in self._folds.readers],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.device = "auto"  # the machine that fitted it may have had another
        backbone = Backbone.reopen(self.model, state["encoder"], self.cache)
        self.weights_ = state["weights"]
        self._folds = Folds(backbone, [layer.tagset for layer in self.layers_])
        for reader, arrays in zip(self._folds.readers, state["readers"], strict=True):
            reader.restore(arrays)
