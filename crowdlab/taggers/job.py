"""A training run on a thread of its own, which a page can watch and stop."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from crowdlab.aggregate.base import aggregator
from crowdlab.core import registry
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import counted
from crowdlab.core.records import GOLD, Known
from crowdlab.metrics import Scores, evaluate, intervals, usual_match
from crowdlab.neural.data import Step, StoppedError, check_gold
from crowdlab.neural.epochs import best_epoch, content, digest
from crowdlab.storage.files import PathLike, staged
from crowdlab.taggers.base import Tagger, tagger, train
from crowdlab.workers import WorkerAnalysis

TEST_EVERY = 5
_RECORD = ".run.json"


@dataclass(frozen=True)
class Plan:
    """What to train.

    With `test`, every fifth document that has gold is set aside, to score the finished tagger.
    Where there is no gold, `reference` stands in for it, or else the default consensus.
    """

    corpus: Corpus
    tagger: str = registry.DEFAULT_TAGGER
    consensus: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    known: Known = field(default_factory=dict)
    validation: Corpus | None = None
    test: bool = False
    reference: Known = field(default_factory=dict)
    project: str = ""

    def __post_init__(self) -> None:
        if self.consensus == GOLD:
            check_gold(self.corpus)


class TrainingJob:
    """Trains by `plan` and saves the model in `folder`. The same plan resumes a stopped job.

    `changed` is called from the job's thread. `state` goes from "preparing" through "training"
    and "scoring" to "finished", "stopped" or "failed".
    """

    def __init__(
        self, plan: Plan, folder: Path, changed: Callable[["TrainingJob"], object]
    ) -> None:
        self.plan, self._folder, self._changed = plan, folder, changed
        self.state, self.seconds = "preparing", 0.0
        self.step: Step | None = None
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self.error: Exception | None = None
        self.model: Tagger | None = None
        self.path: PathLike | None = None
        self.scores: Scores | None = None
        self.workers: WorkerAnalysis | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def running(self) -> bool:
        return self.state not in ("finished", "stopped", "failed")

    def start(self) -> None:
        self._started = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def wait(self) -> Tagger | None:
        """Block until the end and raise the job's error, if any. An interrupt stops the job."""
        try:
            self._thread.join()
        except KeyboardInterrupt:
            self.stop()
            raise
        if self.error:
            raise self.error
        return self.model

    def summary(self) -> dict[str, Any]:
        """The run as a row of a table."""
        plan, steps = self.plan, list(self.steps)
        kept = best_epoch(steps, plan.validation is not None)
        f1, low, high = intervals(self.scores).loc["f1"].tolist() if self.scores else [None] * 3
        answers = f" and {counted(len(plan.known), 'final answers')}" * bool(plan.known)
        against = "gold" if plan.corpus.scoring_gold else "the consensus"
        return {
            "tagger": plan.tagger,
            "data": plan.corpus.name,
            "learned_from": (plan.consensus or "judgments") + answers,
            "settings": ", ".join(f"{k}={v}" for k, v in plan.settings.items()) or "defaults",
            "state": self.state,
            "epoch_kept": f"{kept} of {len(steps)}" if kept else None,
            "validation_f1": steps[kept - 1].validation_f1 if kept else None,
            "test_f1": f1,
            "low": low,
            "high": high,
            "scored_against": against if self.scores else None,
            "seconds": self.seconds,
        }

    def _run(self) -> None:
        listener = logging.Handler(logging.WARNING)
        listener.addFilter(self._note)
        logging.getLogger("crowdlab").addHandler(listener)
        try:
            state = self._train()
        except StoppedError:
            state = "stopped"
        except Exception as error:
            state, self.error = "failed", error
        finally:
            logging.getLogger("crowdlab").removeHandler(listener)
        self._announce(state)

    def _train(self) -> str:
        plan = self.plan
        model, corpus = tagger(plan.tagger, **plan.settings), plan.corpus
        right: Known = corpus.scoring_gold
        if plan.test and not right:
            right = _stand_in(corpus, plan.reference)
        training, test = set_aside(corpus, right) if plan.test else (corpus, None)
        known = {unit: spans for unit, spans in plan.known.items() if unit in training.positions}
        validation = plan.validation
        choices = [model, plan.consensus, known, training.gold, validation and validation.gold]
        self.path = train(
            model,
            training,
            self._folder / f"{plan.tagger}-{digest(chain(choices, content(training)))[:8]}",
            consensus=plan.consensus,
            known=known,
            validation=validation,
            progress=self._advance,
            stop=self._stop,
        )
        self.model, state = model, "stopped" if model.stopped_ else "finished"
        self._announce("scoring")
        if test:
            answers = {unit.id: right[unit.id] for unit in test}
            self.scores = evaluate(model.predict(test), answers, match=usual_match(corpus))
        record = {"version": 1, "project": plan.project, **self.summary(), "state": state}
        with staged(f"{self.path}{_RECORD}") as place:
            place.write_bytes(orjson.dumps(record))
        if not model.stopped_ and len(getattr(model, "worker_vectors_", ())):
            self.workers = WorkerAnalysis(training, aggregator("dawid-skene").fit(training))
        return state

    def _advance(self, step: Step) -> None:
        self.step = step
        if step.ends_epoch:
            self.steps.append(step)
        self._announce("training")

    def _announce(self, state: str) -> None:
        self.state, self.seconds = state, time.monotonic() - self._started
        self._changed(self)

    def _note(self, record: logging.LogRecord) -> bool:
        if record.thread == self._thread.ident:
            self.warnings.append(record.getMessage())
        return False


def saved_runs(folder: Path, project: str) -> dict[Path, dict[str, Any]]:
    """The `summary` of each of a project's taggers in `folder`, oldest first. One without a record
    that can be read has only its name, and is listed in every project."""
    runs = {}
    models = (path for path in folder.glob("[!.]*") if path.is_dir())
    for path in sorted(models, key=lambda path: path.stat().st_mtime):
        record = {"tagger": path.name.removesuffix("-stopped").rpartition("-")[0], "state": "saved"}
        with suppress(OSError, ValueError, TypeError):
            record |= orjson.loads(Path(f"{path}{_RECORD}").read_bytes())
        if record.get("project", project) == project:
            runs[path] = record
    return runs


def _stand_in(corpus: Corpus, reference: Known) -> Known:
    judged = [unit.id for unit in corpus if unit.judgments]
    if all(unit in reference for unit in judged):
        return reference
    spans = aggregator().fit_predict(corpus, known=reference).spans
    return {unit: spans[corpus.positions[unit]] for unit in judged}


def set_aside(corpus: Corpus, right: Known) -> tuple[Corpus, Corpus]:
    """The corpus without every fifth document that has a `right` answer, and those documents'
    units to score on. A text that training has too would flatter the score, so it is left out."""
    answered = [units for units in corpus.documents() if any(corpus[u].id in right for u in units)]
    held = set(chain(*answered[TEST_EVERY - 1 :: TEST_EVERY]))
    rest = corpus.select(unit for unit in range(len(corpus)) if unit not in held)
    learned = {unit.text for unit in rest}
    unseen = (u for u in sorted(held) if corpus[u].id in right and corpus[u].text not in learned)
    return rest, corpus.select(unseen)
