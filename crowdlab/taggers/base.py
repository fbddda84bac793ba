"""What every tagger shares: its training data, progress, tagging raw text, saving and loading."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, ClassVar, Self

from crowdlab.aggregate.base import Aggregator, aggregator
from crowdlab.core import registry
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Known, Span, Unit
from crowdlab.core.settings import Configured, check_threshold
from crowdlab.storage import models
from crowdlab.storage.files import PathLike
from crowdlab.storage.models import Arrays
from crowdlab.taggers.decoding import word_threshold
from crowdlab.training.data import Step, TrainingSet, answers, check_spans, validation_answers

if TYPE_CHECKING:
    import pandas as pd


class Tagger(Configured, ABC):
    """Learns from judgments to mark spans in new text. Gold is read only when asked for."""

    name: ClassVar[str]
    labels_: tuple[str, ...]
    word_threshold_: float | None
    steps_: list[Step]
    stopped_: bool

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
        self.labels_, self.word_threshold_ = training.labels, word_threshold(data)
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
    def history_(self) -> "pd.DataFrame":
        """A row for each finished epoch."""
        import pandas as pd

        frame = pd.DataFrame(map(asdict, self.steps_), columns=[f.name for f in fields(Step)])
        return frame.drop(columns="epochs").astype(float).astype({"epoch": int}).set_index("epoch")

    def save(self, path: PathLike) -> None:
        """Write a folder of JSON and safetensors, which `Tagger.load` opens."""
        self._check_fitted()
        state, arrays = self._state()
        description = {
            "tagger": self.name,
            "settings": self.get_params(),
            "labels": self.labels_,
            "word_threshold": self.word_threshold_,
            "steps": [asdict(step) for step in self.steps_],
            "stopped": self.stopped_,
            "state": state,
        }
        models.write_tagger(path, description, arrays)

    @staticmethod
    def load(path: PathLike) -> "Tagger":
        """Open a saved tagger of any kind."""
        with models.read_tagger(path) as (description, arrays):
            model = tagger(description["tagger"], **description["settings"])
            model.labels_ = tuple(description["labels"])
            model.word_threshold_ = description["word_threshold"]
            model._restore(description["state"], arrays)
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
    def _state(self) -> tuple[dict[str, Any], Arrays]:
        """The fitted state to save: JSON values, and named arrays."""

    @abstractmethod
    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        """Take back what `_state` gave; `labels_` is set already."""


def tagger(name: str = registry.DEFAULT_TAGGER, **settings: Any) -> Tagger:
    """A new tagger, by the name that it has on the command line."""
    return registry.find(name, registry.TAGGERS)(**settings)
