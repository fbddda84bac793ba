"""What every aggregation method shares: settings, known answers, questions, thresholds, saving."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any, ClassVar, Self

from crowdlab.aggregate.decode.answers import usual_spans, warn_if_empty
from crowdlab.aggregate.questions import QuestionModel
from crowdlab.core import registry
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Check, Known, Span
from crowdlab.core.settings import Configured, check_threshold
from crowdlab.storage.files import PathLike
from crowdlab.storage.models import read_aggregator, write_aggregator

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[int, int], None]
"""Called with the steps done and the most that there will be."""


class Aggregator(Configured, ABC):
    """Turns judgments into one answer. No method reads the gold layer: pass it as `known`."""

    name: ClassVar[str]
    runs_on_shards: ClassVar[bool] = False
    learns_quickly: ClassVar[bool] = False
    weighs_workers: ClassVar[bool] = True
    """Whether attributes and links get a model of the workers, or a plain vote."""
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {}
    """The settings that `tune` tries."""
    n_iter_: int
    converged_: bool
    questions_: QuestionModel
    learned_from_: frozenset[str] | None = frozenset()
    """The `fingerprints` of the texts whose answers it was given; None if its file does not say."""
    tuned_on_: frozenset[str] = frozenset()
    """Those of the texts on which `tune` chose its settings."""

    def clone(self, **changes: Any) -> Self:
        twin = super().clone(**changes)
        twin.tuned_on_ = self.tuned_on_
        return twin

    def __init_subclass__(cls) -> None:
        registry.register(cls, registry.METHODS)

    def fit(
        self,
        corpus: Corpus,
        *,
        known: Known | None = None,
        start: "Aggregator | None" = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from the judgments.

        `known` units are held at their given spans. `start` is an earlier fit of this method on
        much the same corpus, which a method may use to finish sooner.
        """
        if not any(unit.judgments for unit in corpus):
            raise InputError(f"{corpus.name} has no judgments. Give texts with `annotations`.")
        corpus.check_known(known or {})
        try:
            self._fit(corpus, known or {}, start, progress or (lambda done, total: None))
            self.questions_ = QuestionModel(self.weighs_workers).fit(corpus)
            self.learned_from_ = fingerprints(corpus, known or {})
        except BaseException:
            self._forget()
            raise
        return self

    def predict(
        self, corpus: Corpus, *, known: Known | None = None, threshold: float | None = None
    ) -> Consensus:
        """The answer for each unit, of this corpus or a new batch.

        `known` units get their given spans. With `threshold`, the spans are those with at least
        that confidence: lower it for recall, raise it for precision.
        """
        self._check_fitted()
        check_threshold(threshold)
        known = known or {}
        corpus.check_known(known)
        found = self._predict(corpus, threshold)
        spans = list(found.spans)
        for unit_id, given in known.items():
            certain = (replace(span, confidence=1.0) for span in given)
            spans[corpus.positions[unit_id]] = tuple(sorted(certain))
        notes = [*self.assumptions_, *found.notes]
        if corpus.labels or not corpus.flat.describes_text.any():
            notes += warn_if_empty(sum(map(len, found.spans)), usual_spans(corpus), threshold)
        return self.complete(replace(found, spans=spans, method=self.name, notes=notes), threshold)

    def learn(
        self, corpus: Corpus, known: Known | None = None, checks: Sequence[Check] = ()
    ) -> Self:
        """A new model that has learned from just these `known` units and partly checked ones.

        `auto` and `encoder` keep their fit and learn at once. Any other method is fitted again, and
        can use only a check that covers its whole unit.
        """
        whole = {
            check.unit_id: check.spans
            for check in checks
            if corpus[check.unit_id].text.strip()
            in corpus[check.unit_id].text[check.start : check.end]
        }
        return self.clone().fit(corpus, known={**whole, **(known or {})})

    def fit_predict(self, corpus: Corpus, *, known: Known | None = None) -> Consensus:
        return self.fit(corpus, known=known).predict(corpus, known=known)

    @property
    def assumptions_(self) -> list[str]:
        """What the fit took for granted about the workers, as sentences for the user."""
        return []

    @property
    @abstractmethod
    def workers_(self) -> "pd.DataFrame":
        """A row for each worker, indexed by name: `judgments`, `accuracy`, and the method's own."""

    def confusion(self, worker: str) -> "pd.DataFrame":
        """The probability that this worker gives each tag (columns) for a true tag (rows)."""
        raise InputError(f"{self.name} has no confusion matrices. Choose a token-level method.")

    def candidates(self, corpus: Corpus) -> "pd.DataFrame":
        """A row for each span that the method weighed, in reading order.

        The columns are `id`, `start`, `end`, `label`, `span`, any evidence that the method has,
        `confidence`, and whether the span was `chosen`.
        """
        chosen = self.predict(corpus).spans
        weighed = self.predict(corpus, threshold=0)
        table = weighed.to_frame().drop(columns=["fragments", "attributes"], errors="ignore")
        pairs = zip(weighed.spans, chosen, strict=True)
        return table.assign(chosen=[span in kept for spans, kept in pairs for span in spans])

    def explain(self, corpus: Corpus, position: int, span: Span) -> "pd.DataFrame":
        """Why a span was or was not chosen: a row for each worker and for the text.

        The columns are `source`, `kind` ("worker" or "text") and `evidence`, the log odds that
        the source adds for the span. If it is in another unit, `attrs["scale"]` says which, and
        `attrs["caveat"]` names anything else that decided. What a method learned from checked
        answers is a row of the kind "checks".
        """
        raise InputError(f"{self.name} cannot explain its spans. Choose a token-level method.")

    def save(self, path: PathLike) -> None:
        """Write the fitted model as one safetensors file."""
        self._check_fitted()
        registry.check_named(self)
        fitted = {"n_iter": self.n_iter_, "converged": self.converged_, "state": self._state()}
        fitted["questions"] = self.questions_.state()
        fitted |= {"learned_from": self.learned_from_, "tuned_on": self.tuned_on_}
        write_aggregator({"method": self.name, "settings": self.get_params(), **fitted}, path)

    @staticmethod
    def load(path: PathLike) -> "Aggregator":
        """Read a saved model of any method. Workers that it never saw get its prior."""
        record = read_aggregator(path)
        with located(path):
            kind = registry.find(str(record.get("method")), registry.METHODS)
        try:
            model = kind(**record["settings"])
            model.n_iter_, model.converged_ = record["n_iter"], record["converged"]
            model.questions_ = (
                QuestionModel.restore(record["questions"])
                if "questions" in record
                else QuestionModel.from_link_rates(**record["links"])
            )
            model._restore(record["state"])
            learned = record.get("learned_from")  # absent before version 3
            model.learned_from_ = None if learned is None else frozenset(learned)
            model.tuned_on_ = frozenset(record.get("tuned_on", ()))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Fit and save it again.") from None
        return model

    def _forget(self) -> None:
        """Half a fit must not pass for a whole one, nor an earlier fit's questions for its own."""
        vars(self).pop("n_iter_", None)
        self.questions_ = QuestionModel(self.weighs_workers)

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_iter_"):
            raise InputError(f"{self!r} is not fitted yet. Call fit first.")

    @abstractmethod
    def _fit(
        self, corpus: Corpus, known: Known, start: "Aggregator | None", progress: Progress
    ) -> None:
        """Set the fitted state, `n_iter_` and `converged_` among it."""

    @abstractmethod
    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        """The spans, sorted within each unit, without links."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """The fitted state to save: JSON values and NumPy arrays, nested in dicts and lists."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_state` gave."""

    def complete(self, consensus: Consensus, threshold: float | None) -> Consensus:
        """A consensus of spans, with its attributes and the links between those spans."""
        return self.questions_.answer(consensus)


def fingerprints(corpus: Corpus, unit_ids: Iterable[str]) -> frozenset[str]:
    """Hashes by which a model knows these texts again, whatever their ids and spacing."""
    texts = ("".join(corpus[unit_id].text.split()) for unit_id in unit_ids)
    return frozenset(sha256(text.encode(errors="replace")).hexdigest()[:16] for text in texts)


def aggregator(name: str = registry.DEFAULT_METHOD, **settings: Any) -> Aggregator:
    """A new aggregation method, by the name that it has on the command line."""
    return registry.find(name, registry.METHODS)(**settings)
