"""The training loop: epochs, early stopping, and a checkpoint to resume from."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.neural.data import Step, TrainingSet
from crowdlab.storage import models
from crowdlab.storage.models import Arrays

log = logging.getLogger(__name__)

_MAY_CHANGE = ("epochs", "patience", "device")  # when a run resumes


class Learner(Protocol):
    """A model in training. An epoch depends only on `state()` and the epoch's number."""

    def train(self, epoch: int) -> Iterator[tuple[float, float]]:
        """Run an epoch, yielding now and then the share of it done and its loss so far."""

    def validate(self) -> tuple[float | None, float] | None:
        """The loss and span F1 on the validation data, if there is any."""

    def weights(self) -> Arrays:
        """A copy of what prediction needs."""

    def state(self) -> Arrays:
        """All that the next epoch needs."""

    def restore(self, state: Arrays) -> None: ...


def run_epochs(
    learner: Learner, data: TrainingSet, epochs: int, patience: int, settings: dict[str, Any]
) -> Arrays:
    """Train until `patience` epochs bring nothing better, and return the best epoch's weights.

    Only a run with the same data and `settings` may resume from a checkpoint.
    """
    steps: list[Step] = []
    best: Arrays = {}
    run = digest(_identity(data, settings)) if data.checkpoint else ""
    if data.checkpoint and data.checkpoint.exists():
        steps, best = _resume(learner, data.checkpoint, run)
        for step in steps:
            data.report(step)
    on_gold = data.validation is not None
    while len(steps) < epochs and len(steps) - best_epoch(steps, on_gold) < patience:
        if data.stop.is_set():
            return best or learner.weights()
        epoch, loss = len(steps), math.nan
        for share, loss in learner.train(epoch):
            if not math.isfinite(loss):
                raise InputError(f"Training diverged in epoch {epoch + 1}. Lower `learning_rate`.")
            if share < 1:
                if data.stop.is_set():
                    return best or learner.weights()
                data.report(Step(epoch + share, epochs, loss))
        steps.append(Step(epoch + 1, epochs, loss, *(learner.validate() or ())))
        if best_epoch(steps, on_gold) == len(steps):
            best = learner.weights()
        if data.checkpoint:
            parts = {"state/": learner.state(), "best/": best}
            arrays = {part + name: a for part, each in parts.items() for name, a in each.items()}
            description = {"run": run, "steps": [asdict(step) for step in steps]}
            models.write_checkpoint(data.checkpoint, description, arrays)
        data.report(steps[-1])
    kept = best_epoch(steps, on_gold)
    if steps[-1].validation_f1 is not None:
        basis = "F1 on the validation gold" if on_gold else "loss on held-out documents"
        log.info(f"Kept epoch {kept} of {len(steps)}, by its {basis}.")
    if steps[kept - 1].validation_f1 == 0:
        log.warning(
            "The tagger got no held-out span exactly right, so it probably needs more data. "
            "Learning from a consensus, or tagging with a low threshold, finds more spans."
        )
    return best


def best_epoch(steps: list[Step], on_gold: bool) -> int:
    """Gold ranks epochs by F1. Noisy judgments rank them by loss; with neither, the last wins."""

    def merit(step: Step) -> tuple[float, float, float]:
        f1 = step.validation_f1 if on_gold else None
        return f1 or 0, -(step.validation_loss or 0), step.epoch

    return int(max(steps, key=merit).epoch) if steps else 0


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _identity(data: TrainingSet, settings: dict[str, Any]) -> Iterator[object]:
    yield sorted((name, value) for name, value in settings.items() if name not in _MAY_CHANGE)
    for corpus in filter(None, (data.corpus, data.validation)):
        yield from content(corpus)


def _resume(learner: Learner, checkpoint: Path, run: str) -> tuple[list[Step], Arrays]:
    with models.read_checkpoint(checkpoint) as (description, arrays):
        if description["run"] != run:
            raise InputError(
                f"{checkpoint} is the checkpoint of a run with other data or settings. "
                "Repeat that run to finish it, or delete the file to start again."
            )
        learner.restore(under("state/", arrays))
        steps = [Step(**step) for step in description["steps"]]
    log.info(f"Resuming from {checkpoint}, after epoch {len(steps)}.")
    return steps, under("best/", arrays)


def digest(values: Iterable[object]) -> str:
    """A name for some plain values that is the same in every process."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(ascii(value).encode())
    return hashed.hexdigest()


def content(corpus: Corpus) -> Iterator[object]:
    """All that a tagger can learn from the judgments, as values for `digest`."""
    yield hashlib.sha256(corpus.tokens.ranges.tobytes()).hexdigest()
    for unit in corpus:
        yield unit.text, unit.doc
        for judgment in unit.judgments:
            yield judgment.worker, [(span.ranges, span.label) for span in judgment.spans]
