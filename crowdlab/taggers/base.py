"""What every tagger shares: its training data, progress, tagging raw text, saving and loading."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from threading import Event
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, aggregator
from crowdlab.aggregate.decode.answers import to_consensus
from crowdlab.aggregate.decode.candidates import floor_for, from_lattice
from crowdlab.core import registry
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Known, Span, Unit
from crowdlab.core.settings import Configured, check_threshold
from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice, likely_tags
from crowdlab.metrics import usual_match
from crowdlab.neural.data import Step, TrainingSet, answers, check_spans, validation_answers
from crowdlab.neural.passages import Passages
from crowdlab.storage import models
from crowdlab.storage.files import PathLike
from crowdlab.storage.models import Weights

log = logging.getLogger(__name__)


class Tagger(Configured, ABC):
    """Learns from judgments to mark spans in new text. Gold is read only when asked for."""

    name: ClassVar[str]
    labels_: tuple[str, ...]
    word_threshold_: float | None
    steps_: list[Step]
    stopped_: bool

    def __init_subclass__(cls) -> None:
        registry.register(cls, registry.TAGGERS)

    def fit(
        self,
        corpus: Corpus,
        *,
        consensus: str | Aggregator | Consensus | None = None,
        known: Known | None = None,
        validation: Corpus | None = None,
        checkpoint: PathLike | None = None,
        progress: Callable[[Step], None] | None = None,
        stop: Event | None = None,
    ) -> Self:
        """Learn from the individual judgments, or from a `consensus` of them.

        `consensus` is a method, its name or its result, or "gold" for the gold layer. `known`
        units, such as reviewed ones, are learned with their given spans. The gold of `validation`
        decides when to stop. Training resumes from the file `checkpoint` if that exists. Once
        `stop` is set, `fit` returns the best model so far, with `stopped_` true.
        """
        self._check_settings()
        if isinstance(consensus, str) and consensus != GOLD:
            consensus = aggregator(consensus)
        if isinstance(consensus, Aggregator):
            consensus = consensus.fit_predict(corpus, known=known)
        training = answers(corpus, consensus, known or {})
        check_spans(training)
        steps: list[Step] = []

        def report(step: Step) -> None:
            if step.ends_epoch:
                steps.append(step)
            if progress:
                progress(step)

        data = TrainingSet(
            training,
            None if validation is None else validation_answers(validation, training),
            aggregated=consensus is not None,
            checkpoint=None if checkpoint is None else Path(checkpoint).expanduser(),
            report=report,
            stop=stop or Event(),
        )
        vars(self).pop("steps_", None)  # a fit that fails leaves no half-new model in use
        self.labels_, self.word_threshold_ = training.labels, _word_threshold(data)
        self._fit(data)
        self.steps_, self.stopped_ = steps, data.stop.is_set()
        return self

    def predict(self, corpus: Corpus, *, threshold: float | None = None) -> Consensus:
        """The spans of each unit's text, with confidences; judgments and gold are not read.

        With `threshold`, the spans are those with at least that confidence.
        """
        self._check_fitted()
        check_threshold(threshold)
        return replace(self._predict(corpus, threshold), method=self.name)

    def tag(self, text: str, *, threshold: float | None = None) -> tuple[Span, ...]:
        """The spans of one raw text of any length."""
        if not isinstance(text, str):
            raise InputError("tag takes one text. For many, call predict with a corpus.")
        return self.predict(Corpus([Unit("text", text)]), threshold=threshold).spans[0]

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each finished epoch."""
        frame = pd.DataFrame(map(asdict, self.steps_), columns=[f.name for f in fields(Step)])
        return frame.drop(columns="epochs").astype(float).astype({"epoch": int}).set_index("epoch")

    def save(self, path: PathLike) -> None:
        """Write a folder of JSON and safetensors, which `Tagger.load` opens."""
        self._check_fitted()
        registry.check_named(self)
        state, weights = self._state()
        description = {
            "tagger": self.name,
            "settings": self.get_params(),
            "labels": self.labels_,
            "word_threshold": self.word_threshold_,
            "steps": [asdict(step) for step in self.steps_],
            "stopped": self.stopped_,
            "state": state,
        }
        models.write_tagger(path, description, weights)

    @staticmethod
    def load(path: PathLike) -> "Tagger":
        """Open a saved tagger of any kind."""
        with models.read_tagger(path) as (description, weights):
            model = tagger(description["tagger"], **description["settings"])
            model.labels_ = tuple(description["labels"])
            model.word_threshold_ = description["word_threshold"]
            model._restore(description["state"], weights)
            model.steps_ = [Step(**step) for step in description["steps"]]
            model.stopped_ = description["stopped"]
        return model

    def _check_fitted(self) -> None:
        if not hasattr(self, "steps_"):
            raise InputError(f"{self!r} is not trained yet. Call fit first.")

    @abstractmethod
    def _fit(self, data: TrainingSet) -> None:
        """Set the fitted state for `labels_`; report each epoch, and return soon after `stop`."""

    @abstractmethod
    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        """The spans, sorted within each unit. A unit may be empty or of any length."""

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], Weights]:
        """The fitted state to save: JSON values, and the weights."""

    @abstractmethod
    def _restore(self, state: dict[str, Any], weights: Any, /) -> None:
        """Take back what `_state` gave, or the folder that it filled; `labels_` is set already."""


def tagger(name: str = registry.DEFAULT_TAGGER, **settings: Any) -> Tagger:
    """A new tagger, by the name that it has on the command line."""
    return registry.find(name, registry.TAGGERS)(**settings)


def train(model: Tagger, corpus: Corpus, folder: PathLike, **options: Any) -> PathLike:
    """Fit with the `options` of `Tagger.fit`, and save in `folder`. The same call resumes.

    Returns where the model is: that of a stopped run goes beside `folder`, and replaces no other.
    """
    models.check_tagger_path(folder)
    checkpoint = Path(f"{Path(folder).expanduser().resolve()}.checkpoint")
    try:
        model.fit(corpus, checkpoint=checkpoint, **options)
    except KeyboardInterrupt:
        if checkpoint.exists():
            log.info(f"Run the same command again to resume from {checkpoint}.")
        raise
    model.save(saved := f"{folder}-stopped" if model.stopped_ else folder)
    if not model.stopped_:
        models.remove_checkpoint(checkpoint)
    return saved


def _word_threshold(data: TrainingSet) -> float | None:
    """The probability at which a word joins a span; None for short spans, which Viterbi finds.

    A phrase's probability is shared among many possible edges, so the single likeliest tagging
    often leaves it out. Single judgments miss more than a consensus does. Both values were
    chosen on the validation half of PICO.
    """
    if usual_match(data.corpus) != "relaxed":
        return None
    return 0.4 if data.aggregated else 0.25


def decode(
    corpus: Corpus,
    passages: Passages,
    tagset: TagSet,
    scores: np.ndarray,
    transitions: np.ndarray,
    threshold: float | None = None,
    by_word: float | None = None,
) -> Consensus:
    """A chain's likeliest valid spans, or with `threshold` those that are at least that likely.

    Each passage is a chain of its own, as in training. There an I can never come first, so its
    score at a passage's start is untrained, and must not join two passages.
    """
    lattice = Lattice.of_scores(scores, passages.bounds, tagset, transitions)
    tags = lattice.best_tags() if by_word is None else likely_tags(lattice, by_word)
    found = from_lattice(lattice, tagset, tags, floor_for(threshold))
    return to_consensus(corpus, found, lattice.posteriors, threshold)
