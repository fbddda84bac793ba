"""The user's data, method, exclusions and decisions, and the fits that follow from them."""

import os
import shutil
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from crowdlab import io
from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known
from crowdlab.io.reading import read
from crowdlab.metrics import changes
from crowdlab.review import Review, known_answers
from crowdlab.storage.files import PathLike
from crowdlab.workers import WorkerAnalysis
from crowdlab.workspace import locations
from crowdlab.workspace.choices import read_choices, update_choices
from crowdlab.workspace.fits import fit_or_load

DEFAULT_FOLDER = "crowdlab-work"


class Fit(NamedTuple):
    model: Aggregator
    consensus: Consensus
    known: Known


class Workspace:
    """Data is read and models are fitted when first needed. A new folder starts on the sample.

    A change that fails, such as a file that cannot be read, leaves everything as it was.
    """

    def __init__(self, folder: PathLike = DEFAULT_FOLDER) -> None:
        self.folder = Path(os.path.abspath(Path(folder).expanduser()))  # noqa: PTH100
        self._file = self.folder / "workspace.json"
        self._choices = read_choices(self._file)
        self._loaded: Corpus | None = None
        self._corpus: Corpus | None = None
        self._fits: dict[str, Fit] = {}
        self._analyses: dict[bool, WorkerAnalysis] = {}
        # JupyterLab runs widgets' callbacks on a second thread, while cells may still be running.
        self.lock = threading.RLock()
        self._watchers: dict[object, Callable[[], object]] = {}

    def __repr__(self) -> str:
        return f"<Workspace {self.folder.name}: {', '.join(self._choices.sources)}; {self.method}>"

    @property
    def sources(self) -> list[str]:
        return [locations.from_stored(each, self.folder) for each in self._choices.sources]

    @property
    def options(self) -> dict[str, Any]:
        return locations.map_paths(self._choices.options, locations.from_stored, self.folder)

    @property
    def inputs(self) -> list[str]:
        """The sources, and the files that the options name."""
        return [*self.sources, *locations.named_in(self.options)]

    @property
    def method(self) -> str:
        return self._choices.method

    @property
    def excluded(self) -> list[str]:
        listed = self._choices.excluded.get(self._choices.subject, [])
        return [worker for worker in listed if worker in self.loaded.workers]

    @property
    def decisions_file(self) -> Path:
        return self.folder / f"decisions-{self._choices.subject}.sqlite"

    @property
    def loaded(self) -> Corpus:
        """The data as it was read, with every worker."""
        if self._loaded is None:
            self._loaded = read(*self.sources, **self.options)
        return self._loaded

    @property
    def corpus(self) -> Corpus:
        """The data without the excluded workers."""
        if self._corpus is None:
            loaded, excluded = self.loaded, self.excluded
            self._corpus = loaded.without_workers(excluded) if excluded else loaded
        return self._corpus

    @property
    def model(self) -> Aggregator:
        return self.fit().model

    @property
    def consensus(self) -> Consensus:
        return self.fit().consensus

    @property
    def known(self) -> Known:
        """The reviewed units' answers, to which the model is held."""
        return self.fit().known if self.decisions_file.exists() else {}

    def fit(self, method: str | None = None, progress: Progress | None = None) -> Fit:
        """The chosen method's fit, or another's, held to the decisions."""
        method = method or self.method
        with self.lock:
            if method not in self._fits:
                fit = self._fit(method, {}, progress)
                known = known_answers(fit.consensus, self.decisions_file)
                self._fits[method] = self._fit(method, known, progress) if known else fit
            return self._fits[method]

    def workers(self, use_gold: bool = True, progress: Progress | None = None) -> WorkerAnalysis:
        """Each worker's scores, errors and flags."""
        if use_gold not in self._analyses:
            model, _, known = self.fit()
            self._analyses[use_gold] = WorkerAnalysis(
                self.corpus, model, use_gold=use_gold, known=known, progress=progress
            )
        return self._analyses[use_gold]

    def choose(
        self,
        source: Any = None,
        method: str | None = None,
        options: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Choose data (whatever `crowdlab.read` takes, or a list), a method, or both.

        None keeps the earlier choice, but new data never inherits the old reading options.
        """
        chosen: dict[str, Any] = {} if method is None else {"method": method}
        if source is not None or options is not None:
            chosen |= self._data_choices(self.sources if source is None else source, options or {})
        if chosen:
            with self.lock:
                self._change(chosen, progress)
        return self

    def exclude(self, workers: Collection[str], progress: Progress | None = None) -> pd.DataFrame:
        """Leave out exactly these workers, and refit. Gives the spans that changed."""
        rest = self.loaded.without_workers(workers)
        if not any(unit.judgments for unit in rest):
            raise InputError("That would leave no judgments. Keep at least one active worker.")
        before = self.consensus
        names = sorted(set(self.loaded.workers).difference(rest.workers))
        excluded = read_choices(self._file).excluded | {self._choices.subject: names}
        with self.lock:
            self._change({"excluded": excluded}, progress)
        return changes(before, self.consensus)

    def review(self) -> Review:
        """A review that starts from the decisions as they are on disk now."""
        return Review(self.corpus, self.model, self.decisions_file)

    def refit(self, review: Review, progress: Progress | None = None) -> pd.DataFrame:
        """Let a review's decisions correct the model. Gives the spans that changed."""
        changed = review.refit(progress)
        known = review.known()
        consensus = review.model.predict(self.corpus, known=known)
        self._fits = {self.method: Fit(review.model, consensus, known)}
        self._changed()
        return changed

    def export(self, path: PathLike, to: str | None = None) -> Consensus:
        """Write the final labels: the consensus, overruled by the decisions, with provenance."""
        self.check_output(path)
        final = self.review().final()
        io.write(final, path, to)
        return final

    def check_output(self, path: PathLike) -> None:
        """Refuse to write over the data or the workspace's own files."""
        target = Path(path).expanduser().resolve()
        for each in map(Path, [*self.inputs, str(self._file), str(self.decisions_file)]):
            if target.exists() and target.is_relative_to(each.resolve()):
                raise InputError(f"{path} is part of your input. Choose another name.")

    def keep_uploads(self, files: Mapping[str, bytes]) -> Path:
        """Save uploaded files, by name, and give the path to load them from."""
        return locations.keep_files(files, self.folder)

    def copy_to(self, folder: Path) -> None:
        """Copy the choices, decisions and fits, for a run that must not change these."""
        patterns = (self._file.name, "decisions-*.sqlite", "fits/*")
        files = [path for pattern in patterns for path in self.folder.glob(pattern)]
        for path in files:
            target = folder / path.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)

    def watch(self, key: object, callback: Callable[[], object]) -> None:
        """Call back after each change. A callback replaces the last one with the same key."""
        self._watchers[key] = callback

    def _fit(self, method: str, known: Known, progress: Progress | None) -> Fit:
        model = fit_or_load(method, self.corpus, known, self.folder / "fits", progress)
        return Fit(model, model.predict(self.corpus, known=known), known)

    def _data_choices(self, source: Any, options: Mapping[str, Any]) -> dict[str, Any]:
        given = locations.listed(source)
        if not given:
            raise InputError("There is nothing to load. Give a path or the name of a dataset.")
        if not locations.on_disk(given, options):
            given, options = [locations.keep_copy(given, options, self.folder)], {}
        return {
            "sources": [locations.to_stored(each, self.folder) for each in given],
            "options": locations.map_paths(options, locations.to_stored, self.folder),
        }

    def _change(self, chosen: dict[str, Any], progress: Progress | None) -> None:
        before = dict(vars(self))
        try:
            self._choices = replace(self._choices, **chosen)
            if chosen.keys() != {"method"}:
                self._corpus, self._fits = None, {}
            if "sources" in chosen:
                self._loaded = read(*self.sources, **self.options)
            # New data must load even if the old method cannot fit it.
            if chosen.keys() & {"method", "excluded"}:
                self.fit(progress=progress)
            update_choices(self._file, **chosen)
        except BaseException:
            vars(self).update(before)
            raise
        self._changed()

    def _changed(self) -> None:
        self._analyses = {}
        for callback in list(self._watchers.values()):
            callback()
