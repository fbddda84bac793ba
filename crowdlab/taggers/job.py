"""A training run on a thread of its own, which a page can watch and stop."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from crowdlab.aggregate.base import aggregator
from crowdlab.core import registry
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known
from crowdlab.io.reading import read
from crowdlab.metrics import Scores, evaluate, usual_match
from crowdlab.taggers.base import Tagger, tagger
from crowdlab.training.data import Step, StoppedError
from crowdlab.training.epochs import content, digest
from crowdlab.workers import WorkerAnalysis

TEST_EVERY = 5


@dataclass(frozen=True)
class Plan:
    """What to train. `data` and `validation` are anything that `crowdlab.read` takes.

    With `test`, every fifth document that has gold is set aside, to score the finished tagger.
    """

    data: Any
    tagger: str = registry.DEFAULT_TAGGER
    consensus: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    known: Known = field(default_factory=dict)
    validation: Any = None
    test: bool = False


class TrainingJob:
    """Trains by `plan` and saves the model in `folder`. The same plan resumes a stopped job.

    `changed` is called from the job's thread. `state` goes from "preparing" through "training"
    and "scoring" to "finished", "stopped" or "failed".
    """

    def __init__(
        self, plan: Plan, folder: Path, changed: Callable[["TrainingJob"], object]
    ) -> None:
        self.plan, self._folder, self._changed = plan, folder, changed
        self.state, self.data, self.seconds = "preparing", "", 0.0
        self.step: Step | None = None
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self.error: Exception | None = None
        self.model: Tagger | None = None
        self.path: Path | None = None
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
        model, corpus = tagger(plan.tagger, **plan.settings), read(plan.data)
        self.data = corpus.name
        training, test = set_aside(corpus) if plan.test else (corpus, None)
        known = {unit: spans for unit, spans in plan.known.items() if unit in training.positions}
        validation = None if plan.validation is None else read(plan.validation)
        choices = [model, plan.consensus, known, training.gold, validation and validation.gold]
        path = self._folder / f"{plan.tagger}-{digest(chain(choices, content(training)))[:8]}"
        checkpoint = path.with_suffix(".checkpoint")
        self.model = model.fit(
            training,
            consensus=plan.consensus,
            known=known,
            validation=validation,
            checkpoint=checkpoint,
            progress=self._advance,
            stop=self._stop,
        )
        if model.stopped_:
            path = path.with_name(f"{path.name}-stopped")
        model.save(path)
        self.path = path
        self._announce("scoring")
        if test:
            self.scores = evaluate(model.predict(test), match=usual_match(corpus))
        if model.stopped_:
            return "stopped"
        checkpoint.unlink(missing_ok=True)
        if len(getattr(model, "worker_vectors_", ())):
            self.workers = WorkerAnalysis(training, aggregator("dawid-skene").fit(training))
        return "finished"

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


def set_aside(corpus: Corpus) -> tuple[Corpus, Corpus | None]:
    """The corpus without every fifth document that has gold, and those documents."""
    with_gold = [units for units in corpus.documents() if any(corpus[u].gold for u in units)]
    held = set(chain(*with_gold[TEST_EVERY - 1 :: TEST_EVERY]))
    rest = corpus.select(unit for unit in range(len(corpus)) if unit not in held)
    return rest, corpus.select(sorted(held)) if held else None
