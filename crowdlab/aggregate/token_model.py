"""The base of every method that infers a tag for each token: layers, fitting and decoding."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from crowdlab.aggregate import inspection
from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.aggregate.decode.answers import Weighed
from crowdlab.aggregate.decode.candidates import (
    LEAST_CONFIDENCE,
    MOST_LABELS,
    Decoded,
    floor_for,
    from_lattice,
    join_layers,
)
from crowdlab.aggregate.decode.probability import Calibration
from crowdlab.aggregate.decode.selection import settle_tags
from crowdlab.aggregate.decode.tally import Roles
from crowdlab.aggregate.layer import Layer, Parts, TextScores
from crowdlab.aggregate.parts.chains import MarkovChain
from crowdlab.aggregate.parts.workers import ConfusionMatrix, ConfusionVector
from crowdlab.aggregate.summary import CorpusSummary
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known, Span
from crowdlab.core.settings import About
from crowdlab.core.tags import TagSet
from crowdlab.inference import em
from crowdlab.inference.chain import Lattice, valid_steps
from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import InMemory, Shards

if TYPE_CHECKING:
    import pandas as pd

Layers = Sequence[Sequence[str]] | None
Iterations = Annotated[int, About("the most EM steps", 1)]
Tolerance = Annotated[float, About("stop once less than this share of the marks moves", 0)]
Prior = Annotated[float, About("imagined counts that smooth the estimates", 1e-12)]

DAWID_SKENE_START = Parts(ConfusionMatrix(0.1)), 5
CHAIN_START = Parts(ConfusionVector(0.1, miss_shares=2), chain=MarkovChain(0.1)), 1


@dataclass(kw_only=True, eq=False, repr=False)
class TokenModel(Aggregator):
    """Settings of every such method.

    `abstaining` names the workers whose silence is no evidence, such as rules and gazetteers.
    `layers` groups the labels, so that spans of different groups may overlap; by default the
    groups follow the overlaps in the judgments.
    """

    runs_on_shards = True
    warm_up: ClassVar[Sequence[tuple[Parts, int]]] = (DAWID_SKENE_START,)

    max_iter: Iterations = 100
    tol: Tolerance = 1e-3
    abstaining: Collection[str] = ()
    layers: Layers = None

    @abstractmethod
    def _parts(self) -> Parts: ...

    def candidates(self, corpus: Corpus) -> "pd.DataFrame":
        self._check_fitted()
        return self._weigh(corpus, LEAST_CONFIDENCE).to_frame(corpus)

    def fit_shards(
        self,
        parts: Shards,
        known: Known | None = None,
        *,
        start: Aggregator | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Fit on corpora that need not be in memory, or on this machine."""
        self._check_settings()
        self.fit_layers(parts, self.find_layers(parts, known or {}), known or {}, start, progress)

    def find_layers(self, parts: Shards, known: Known) -> list[TagSet]:
        """The first half of a fit: find the workers, their `roles_` and the layers of labels."""
        if isinstance(self.abstaining, str) or any(isinstance(g, str) for g in self.layers or ()):
            raise InputError("`abstaining` is a list of workers, and `layers` a list of lists.")
        summary = parts.sum(CorpusSummary.of)
        if unknown := set(self.abstaining).difference(summary.judgments):
            raise InputError(f"No worker is named {min(unknown)!r}. Correct `abstaining`.")
        self._forget()
        self.judgments_ = dict(sorted(summary.judgments.items()))
        self.roles_ = Roles(tuple(self.judgments_), frozenset(self.abstaining))
        labels = {*summary.spans, *(span.label for spans in known.values() for span in spans)}
        if len(labels) > MOST_LABELS:
            raise InputError(
                f"{len(labels):,} labels are more than the {MOST_LABELS:,} that this method takes. "
                "Merge some labels, or choose simple-vote."
            )
        if self.layers is not None and sorted(chain(*self.layers)) != sorted(
            {*chain(*self.layers), *labels}
        ):
            raise InputError(f"`layers` must name each of these once: {', '.join(sorted(labels))}.")
        groups = self.layers or summary.layers(sorted(labels))
        return [self._tagset(group, summary) for group in groups]

    def fit_layers(
        self,
        parts: Shards,
        tagsets: Sequence[TagSet],
        known: Known,
        start: Aggregator | None,
        progress: Progress | None,
    ) -> None:
        """The second half."""
        self.layers_: list[Layer] = []
        self.fits_: list[em.Fit] = []
        for tagset in tagsets:
            layer = Layer(self._parts(), tagset, self.roles_, np.empty(0, np.uint64))
            layer, shards = layer.pack_all(parts, known)
            self.fits_.append(self._fit_layer(layer, shards, self._resume(start, layer), progress))
            self.layers_.append(layer)
        self.calibration_ = Calibration()
        self.n_iter_ = max(fit.iterations for fit in self.fits_)
        self.converged_ = all(fit.converged for fit in self.fits_)

    def weigh_part(
        self, corpus: Corpus, floor: float, reading: TextScores | None = None
    ) -> Weighed:
        """The method's spans and any others that reach `floor`. `reading` is more evidence."""
        decoded, losses = [], Counter[str]()
        for layer, fit in zip(self.layers_, self.fits_, strict=True):
            shard, lost = layer.pack_to_predict(corpus, reading)
            decoded.append(self._decode_layer(layer, fit.parameters, shard, corpus, floor))
            losses += lost
        found, posteriors = join_layers(decoded)
        found = replace(found, confidence=self.calibration_(found.confidence))
        return Weighed(found, posteriors, losses)

    @property
    def workers_(self) -> "pd.DataFrame":
        """`judgments`; `accuracy` on the tokens that the worker or the truth puts in a span; and
        the confusion vector, a column for each true tag."""
        self._check_fitted()
        return inspection.worker_table(self.layers_, self.fits_, self.judgments_)

    def confusion(self, worker: str) -> "pd.DataFrame":
        self._check_fitted()
        if worker not in self.judgments_:
            raise InputError(f"No worker is named {worker!r}. See `workers_` for the names.")
        return inspection.confusion(self.layers_, self.fits_, worker)

    def explain(self, corpus: Corpus, position: int, span: Span) -> "pd.DataFrame":
        self._check_fitted()
        layer = self.layer_of(span.label)
        span.check(len(corpus[position].text))
        parameters = self.fits_[self.layers_.index(layer)].parameters
        return inspection.explain(layer, parameters, corpus, position, span)

    @property
    def reconciles_layers(self) -> bool:
        """Layers that the user names are independent by their word."""
        return len(self.layers_) > 1 and self.layers is None

    @property
    def labels(self) -> list[str]:
        return [label for layer in self.layers_ for label in layer.tagset.labels]

    def layer_of(self, label: str) -> Layer:
        for layer in self.layers_:
            if label in layer.tagset.index:
                return layer
        raise InputError(f"The model does not know the label {label!r}. Fit it again.")

    def _fit(
        self, corpus: Corpus, known: Known, start: Aggregator | None, progress: Progress
    ) -> None:
        parts, calibration = InMemory.split(corpus), Calibration()
        if known:  # a model that was held to these answers would look surer of them than it is
            self.fit_shards(parts, start=start)
            calibration = self._calibrate(corpus.select(corpus.positions[i] for i in known), known)
        self.fit_shards(parts, known, start=start, progress=progress)
        self.calibration_ = calibration

    def _tagset(self, labels: Sequence[str], summary: CorpusSummary) -> TagSet:
        return TagSet(labels)

    def _fit_layer(
        self, layer: Layer, shards: Shards, counts: em.Counts | None, progress: Progress | None
    ) -> em.Fit:
        parameters = layer.maximise(counts or self._first_counts(layer, shards))
        return em.run(shards, parameters, layer.maximise, self.max_iter, self.tol, progress)

    def _first_counts(self, layer: Layer, shards: Shards) -> em.Counts:
        """EM starts from the vote, by way of simpler models that go astray less easily."""
        counts = layer.count_plain_votes(shards)
        for parts, steps in self.warm_up if layer.parts.chain else ():
            plain = layer.simpler(parts)
            counts = em.run(shards, plain.maximise(counts), plain.maximise, steps, tol=0).counts
        return counts

    def _resume(self, start: Aggregator | None, layer: Layer) -> em.Counts | None:
        """An earlier fit's counts for this layer. A fit that was stopped early must not go on."""
        if not isinstance(start, type(self)) or start is self or not start.converged_:
            return None
        for old, fit in zip(start.layers_, start.fits_, strict=True):
            if old.tagset.index == layer.tagset.index and old.parts == layer.parts:
                return layer.adopt(old, fit.counts)
        return None

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        return self._weigh(corpus, floor_for(threshold)).to_consensus(corpus, threshold)

    def _weigh(self, corpus: Corpus, floor: float) -> Weighed:
        parts = InMemory.split(corpus).map(self.weigh_part, floor)
        return Weighed.join(corpus, list(parts), self.reconciles_layers)

    def _decode_layer(
        self, layer: Layer, parameters: em.Parameters, shard: Shard, corpus: Corpus, floor: float
    ) -> Decoded:
        """The method's spans and any others that reach `floor`, and the token posteriors."""
        if parameters.transitions is not None:
            lattice = em.solve(shard, parameters)
            tags, posteriors = lattice.best_tags(), lattice.posteriors
        else:
            posteriors = em.weigh_votes(shard, parameters)[0][shard.patterns]
            lattice = Lattice(posteriors, shard.bounds, valid_steps(layer.tagset).astype(float))
            tags = settle_tags(posteriors, shard.bounds)
        return from_lattice(lattice, layer.tagset, tags, floor), posteriors

    def _calibrate(self, corpus: Corpus, known: Known) -> Calibration:
        found = self._predict(corpus, None)
        marks = [
            (s.confidence, s in known[unit.id]) for unit, answer in found for s in answer.spans
        ]
        return Calibration.fit(*np.array(marks, float).reshape(-1, 2).T)

    def _state(self) -> dict[str, Any]:
        layers = [
            {
                "labels": layer.tagset.labels,
                "pooled": layer.tagset.pooled,
                "vocabulary": layer.vocabulary,
                "parameters": vars(fit.parameters),
                "counts": vars(fit.counts),
            }
            for layer, fit in zip(self.layers_, self.fits_, strict=True)
        ]
        judgments = list(self.judgments_.items())
        return {"judgments": judgments, "calibration": vars(self.calibration_), "layers": layers}

    def _restore(self, state: dict[str, Any], roles: Roles | None = None) -> None:
        self.judgments_ = dict(state["judgments"])
        self.roles_ = roles or Roles(tuple(self.judgments_), frozenset(self.abstaining))
        if self.roles_.workers != tuple(self.judgments_):
            raise ValueError("its tables are for different workers")
        self.calibration_ = Calibration(**state["calibration"])
        self.layers_, self.fits_ = [], []
        for saved in state["layers"]:
            pooled = saved.get("pooled", 0)  # before version 4, whether all labels were
            tagset = TagSet(
                saved["labels"], len(saved["labels"]) if pooled is True else int(pooled)
            )
            layer = Layer(self._parts(), tagset, self.roles_, saved["vocabulary"])
            parameters = em.Parameters(**saved["parameters"])
            layer.check(parameters)
            self.layers_.append(layer)
            self.fits_.append(
                em.Fit(parameters, em.Counts(**saved["counts"]), self.n_iter_, self.converged_)
            )
