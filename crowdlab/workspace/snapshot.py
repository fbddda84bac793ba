"""A project as it stood on disk at one moment, and everything that follows from it.

    files, reading options -> loaded -> (exclusions) -> corpus -> (method, settings) -> a fit
    that fit, the decisions -> a taught model -> the final labels

A snapshot never changes, and each result is stored under a key made of all that it depends on. So
a later snapshot can take over results without ever taking a wrong one.
"""

import hashlib
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from crowdlab import datasets
from crowdlab.aggregate.audit import Estimate
from crowdlab.aggregate.base import Aggregator, Progress, aggregator
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import GUIDELINE, Known
from crowdlab.core.settings import check_threshold
from crowdlab.io.reading import read
from crowdlab.metrics import Agreement, Diagnosis
from crowdlab.review import Review, threshold_curve
from crowdlab.review.decision_file import DecisionFile
from crowdlab.review.decisions import TextIndex, fingerprint
from crowdlab.review.final_labels import AppliedDecisions
from crowdlab.workers import Assessment, WorkerAnalysis
from crowdlab.workers.approval import Approval, approve
from crowdlab.workspace import description, fits, locations, outputs
from crowdlab.workspace.projects import Project, decisions_file

T = TypeVar("T")
Key = tuple[Any, ...]


class Fit(NamedTuple):
    """A model that has learned from the decisions, its final labels, and the checked units."""

    model: Aggregator
    consensus: Consensus
    known: Known


class Snapshot:
    """Data is read and models are fitted when first needed.

    Two snapshots with equal `setup` differ at most in their decisions, and two with equal `key`
    give the same labels.
    """

    describe, describe_quality = description.describe, description.describe_quality
    public_name = property(description.public_name)
    labels, export, release = outputs.labels, outputs.export, outputs.release
    check_output = outputs.check_output

    def __init__(
        self, folder: Path, name: str, project: Project, earlier: "Snapshot | None" = None
    ) -> None:
        self.folder, self.name, self.id, self.project = folder, name, project.id, project
        self.method, self.settings = project.method, project.settings
        self.threshold, self.use_gold = project.threshold, project.use_gold
        self.decisions_file = decisions_file(folder, project.id)
        same_file = earlier and earlier.decisions_file == self.decisions_file
        self._file: DecisionFile = (
            earlier._file if earlier and same_file else DecisionFile(self.decisions_file)
        )
        self.decisions = self._file.read()
        self.sources = [locations.from_stored(each, folder) for each in project.sources]
        self.options = locations.map_paths(project.options, locations.from_stored, folder)
        self.inputs: list[str] = [*self.sources, *locations.named_in(self.options)]

        self._data: Key = (self.sources, self.options, locations.stamps(self.inputs, folder))
        self._workers: Key = (self._data, project.excluded, project.excluded and project.texts)
        choices = (self.method, self.settings, self.threshold, self.use_gold, project.margin)
        self.setup: Key = (name, self.id, self._workers, *choices)
        self.key: Key = (self.setup, self.decisions)
        self._lock: threading.RLock = earlier._lock if earlier else threading.RLock()
        self._results: dict[Any, tuple[Key, Any]] = {}
        if earlier and earlier._data == self._data:
            self._results = dict(earlier._results)

    def __repr__(self) -> str:
        return f"<Snapshot of {self.name}>"

    def of(self, name: str, project: Project) -> "Snapshot":
        """Another project, or this one at a later moment, with the results that still hold."""
        return Snapshot(self.folder, name, project, self)

    def changed(self, **choices: Any) -> "Snapshot":
        """What this project would be with other choices. Nothing is stored."""
        check_threshold(choices.get("threshold"))
        return self.of(self.name, self.project.changed(**choices))

    def using(self, method: str | None, settings: Mapping[str, Any] | None = None) -> "Snapshot":
        """With another method or other settings. None keeps this one, and then its settings."""
        if method in (None, self.method) and settings is None:
            return self
        # One method's confidences are not another's.
        threshold = self.threshold if method in (None, self.method) else None
        return self.changed(
            method=method or self.method, settings=dict(settings or {}), threshold=threshold
        )

    @property
    def stamp(self) -> str:
        """A short stand-in for `key`, which a new name leaves as it is."""
        return hashlib.sha256(repr((self.setup[1:], list(self.decisions))).encode()).hexdigest()[
            :16
        ]

    @property
    def missing(self) -> list[str]:
        """The inputs that are no longer where they were."""
        paths = (each for each in self.inputs if each not in datasets.NAMES)
        return [each for each in paths if not os.path.exists(each)]  # noqa: PTH110  (never raises)

    @property
    def loaded(self) -> Corpus:
        """The data as it was read, with every worker."""
        self.require_data()
        return self._kept("loaded", self._data, lambda: read(*self.sources, **self.options))

    @property
    def hashes(self) -> set[str]:
        """Those of the texts."""
        return self._kept(
            "hashes", self._data, lambda: {fingerprint(unit, context=False) for unit in self.loaded}
        )

    @property
    def excluded(self) -> list[str]:
        """A file that was overwritten with other texts has other people under the same names."""
        listed = [worker for worker in self.project.excluded if worker in self.loaded.workers]
        replaced = listed and self.project.texts and not self.project.overlap(self.hashes)
        return [] if replaced else listed

    @property
    def corpus(self) -> Corpus:
        """The data without the excluded workers."""
        if not (excluded := self._kept("excluded", self._workers, lambda: self.excluded)):
            return self.loaded
        return self._kept("corpus", self._workers, lambda: self.loaded.without_workers(excluded))

    @property
    def outcome(self) -> AppliedDecisions:
        """The decisions that apply to the corpus."""
        return self._outcome(self.threshold)

    @property
    def consensus(self) -> Consensus:
        """The final labels."""
        return self.fit().consensus

    @property
    def model(self) -> Aggregator:
        return self.fit().model

    @property
    def known(self) -> Known:
        """The answers of the units that a reviewer checked in full."""
        return self.outcome.known

    @property
    def sample(self) -> Known:
        """The answers of the texts that a reviewer checked in the random sample."""
        return {key: self.outcome.right[key] for key in self.outcome.sample}

    @property
    def estimate(self) -> Estimate | None:
        """The quality of the final labels, by the random sample and by the gold if that is used."""
        if not (self.outcome.sample or self.outcome.gold):
            return None
        model, outcome = self.untaught(), self.outcome
        return self._kept("estimate", (model, outcome), lambda: outcome.estimate(model))

    def untaught(self, method: str | None = None, progress: Progress | None = None) -> Aggregator:
        """The project's method, or another, fitted on the judgments alone. Only trust-vote cannot
        be fitted without right answers."""
        model = self._new_model(method)
        known = self.outcome.lessons(model)[0] if model.name == "trust-vote" else {}

        def fit() -> Aggregator:
            if self.excluded and not any(unit.judgments for unit in self.corpus):
                raise InputError(
                    "Every worker is excluded. Bring one back at the top of any notebook, or "
                    "with `work.exclude([])`."
                )
            return model.fit(self.corpus, known=known, progress=progress)

        key = (self._workers, type(model), model.get_params(), known)
        return self._kept(("untaught", model.name), key, lambda: self._cached(model, known, fit))

    def fit(self, method: str | None = None, progress: Progress | None = None) -> Fit:
        """The project's method, or another, once it has learned from the decisions."""
        untaught = self.untaught(method, progress)
        outcome = self._outcome(self.threshold if untaught.name == self.method else None)
        lessons = outcome.lessons(untaught)

        def teach() -> Aggregator:
            if untaught.learns_quickly or not outcome.right:
                return outcome.teach(untaught)
            return self._cached(untaught, lessons, lambda: outcome.teach(untaught))

        def predict() -> Fit:
            return Fit(model, outcome.predict(model), outcome.known)

        model = self._kept(("taught", untaught.name), (untaught, lessons), teach)
        return self._kept(("fit", model.name), (model, outcome), predict)

    def thresholds(self) -> pd.DataFrame:
        """What the final labels would be at each threshold: see `review.threshold_curve`."""
        model, lowest = self.model, self._outcome(0.05)
        gold = {} if self.use_gold else self.corpus.scoring_gold
        key = (model, lowest)
        return self._kept("thresholds", key, lambda: threshold_curve(lowest.predict(model), gold))

    def workers(self, use_gold: bool = True, progress: Progress | None = None) -> WorkerAnalysis:
        """Each worker's scores, errors and flags."""
        model, _, known = self.fit()
        options: dict[str, Any] = {"use_gold": use_gold, "known": known, "progress": progress}
        return self._kept(
            ("workers", use_gold),
            (model, known),
            lambda: WorkerAnalysis(self.corpus, model, diagnosis=self.diagnosis, **options),
        )

    def agreement(self) -> Agreement:
        return self._kept("agreement", (self.corpus,), lambda: Agreement(self.corpus))

    @property
    def is_assessed(self) -> bool:
        """Whether the user has asked how the annotators compare with the experts, or has both
        models' replies and right answers."""
        asked = {"groups", "costs"} & self.options.keys() or self.project.margin is not None
        notes = (each.meta or () for unit in self.loaded for each in unit.judgments)
        quotes = self.loaded.report and self.loaded.report.quotes
        has_models = quotes or any(GUIDELINE in each for each in notes)
        return bool(asked or (has_models and (self.corpus.gold or self.sample)))

    def assessment(self) -> Assessment:
        """Everyone against the experts, by the project's groups, costs and margin."""
        choices: dict[str, Any] = {"margin": self.project.margin, "sample": self.sample}
        key = (self._workers, choices)
        return self._kept("assessment", key, lambda: Assessment(self.corpus, **choices))

    def approval(self) -> Approval:
        """Whose work to pay for. Excluded workers are judged too, since they wait to be paid."""
        return self._kept("approval", self._data, lambda: approve(self.loaded))

    def diagnosis(self) -> Diagnosis:
        return self._kept("diagnosis", (self.corpus,), lambda: Diagnosis(self.corpus))

    def disputes(self) -> Review:
        """A review to read, and not to decide in: everyone who asks gets the same one."""
        return self._kept("disputes", (self.untaught(), self.stamp), self.review)

    def review(self) -> Review:
        """A review of this corpus, which follows the project's file of decisions."""
        choices = self._applying(self.threshold)
        return Review(self.corpus, self.untaught(), self.decisions_file, **choices)

    def for_training(self, source: str = "", method: str | None = None) -> tuple[Corpus, Known]:
        """The corpus, or the one in `source`, and the final spans of its texts that have decisions.

        If `method` is the project's own, every judged unit of the corpus gets its final spans.
        """
        paths = locations.typed_paths(source)
        stored = [locations.to_stored(each, self.folder) for each in paths]
        own = not paths or stored == self.project.sources
        corpus, positions = self.corpus if own else read(*paths), set(self.outcome.edits)
        if own and method == self.method:
            positions.update(position for position, unit in enumerate(corpus) if unit.judgments)
        here, there = self._index, TextIndex(corpus)
        found = {there.find(here.anchor(position)): position for position in sorted(positions)}
        return corpus, {
            corpus.units[at].id: self.consensus.spans[position]
            for at, position in found.items()
            if at is not None
        }

    def require_data(self) -> None:
        if not self.sources:
            raise InputError(
                f"The project {self.name} has no record of its files. Load its export again."
            )

    def _applying(self, threshold: float | None) -> dict[str, Any]:
        """The choices with which decisions are applied."""
        renamed = dict(self.options.get("label_names", {}))
        names = {str(old): str(new) for old, new in renamed.items()}
        return {"label_names": names, "use_gold": self.use_gold, "threshold": threshold}

    @property
    def _index(self) -> TextIndex:
        return self._kept("index", self._workers, lambda: TextIndex(self.corpus))

    def _outcome(self, threshold: float | None) -> AppliedDecisions:
        choices = self._applying(threshold)
        name, key = ("outcome", threshold), (self._workers, choices)
        with self._lock:
            earlier = self._kept(name, key, lambda: AppliedDecisions(self._index, {}, **choices))
            self._results[name] = key, (outcome := earlier.following(self.decisions))
        return outcome

    def _new_model(self, method: str | None) -> Aggregator:
        if method not in (None, self.method):
            return aggregator(str(method))
        try:
            return aggregator(self.method, **self.settings)
        except TypeError as error:
            raise InputError(f"{self.method} has other settings ({error}). Check them.") from None

    def _cached(
        self, model: Aggregator, lessons: object, fit: Callable[[], Aggregator]
    ) -> Aggregator:
        def content() -> str:
            return self._kept("content", self._workers, lambda: fits.digest(self.corpus))

        return fits.fit_or_load(self.folder / "fits", model, lambda: (content(), lessons), fit)

    def _kept(self, name: Any, key: Key, compute: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._results or self._results[name][0] != key:
                self._results[name] = (key, compute())
            result: T = self._results[name][1]
        return result
