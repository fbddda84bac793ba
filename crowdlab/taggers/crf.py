"""A linear-chain CRF, trained by CRFsuite (Okazaki 2007)."""

import errno
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite

from crowdlab.core.corpus import Corpus
from crowdlab.core.settings import Epochs, Penalty
from crowdlab.core.tags import OUTSIDE, TagSet
from crowdlab.taggers.features import Features
from crowdlab.taggers.lesson import Lesson, Step, StoppedError
from crowdlab.taggers.likelihood import Chains, path_scores
from crowdlab.taggers.linear import LinearChain, LinearTagger
from crowdlab.taggers.passages import Answers, Passages

_START = "start"
_NEVER = -50.0


@dataclass(eq=False, repr=False, kw_only=True)
class CRF(LinearTagger):
    """A CRF on word, shape, affix and context features. It needs no torch and no network.

    Its loss is convex and regularised, so it runs to convergence on all the data: it has no seed,
    early stop or checkpoint. An epoch is one L-BFGS iteration.
    """

    name = "crf"

    epochs: Epochs = 100
    l2: Penalty = 1.0

    def _fit(self, lesson: Lesson) -> None:
        tagset, passages = TagSet(self.labels_), Passages.of(lesson.corpus)
        features, answers = Features.of(passages), Answers.of(lesson.corpus, passages, tagset)
        steps: list[Step] = []

        def check_stop() -> None:
            if lesson.stop.is_set():
                raise StoppedError("Stopped. CRFsuite keeps nothing of an unfinished model.")

        def note(loss: float) -> None:
            check_stop()
            if steps:  # one step behind, so that the last can carry the validation scores
                lesson.report(steps[-1])
            steps.append(Step(len(steps) + 1, self.epochs, loss / len(answers.tags)))

        trainer = _Trainer(note)
        trainer.set_params(
            {
                "c2": self.l2
                * len(answers)
                / len(passages),  # as strong for one answer as for five
                "max_iterations": self.epochs,
                "delta": 1e-3,
                "feature.possible_transitions": True,
            }
        )
        for items, tags in _sequences(features, passages, answers):
            check_stop()
            trainer.append(items, tags)
        self._chain = _train(trainer, features, len(tagset))
        scores = self._validate(lesson.validation, tagset) if lesson.validation else ()
        for last in steps[-1:]:
            lesson.report(Step(last.epoch, last.epochs, last.loss, *scores))

    def _validate(self, corpus: Corpus, tagset: TagSet) -> tuple[float, float]:
        passages, transitions = Passages.of(corpus), self._chain.transitions
        answers, scores = Answers.of(corpus, passages, tagset), self._chain.scores(passages)
        chains = Chains(scores, passages.bounds, tagset, transitions)
        given = path_scores(scores[answers.rows, answers.tags], transitions, answers)
        loss = (chains.log_partitions[answers.passage] - given).sum() / len(answers.tags)
        return float(loss), answers.f1(chains.best_tags())


class _Trainer(pycrfsuite.Trainer):
    def __init__(self, note: Callable[[float], None]) -> None:
        super().__init__(verbose=True)
        self.note = note

    def message(self, message: str) -> None:
        if self.logparser.feed(message) == "iteration":
            self.note(self.logparser.last_iteration["loss"])


def _sequences(
    features: Features, passages: Passages, answers: Answers
) -> Iterator[tuple[list[list[str]], list[str]]]:
    """Each answer for CRFsuite. It sees only numbers, so no text can confuse its model dump.

    A first token tagged O teaches it that a passage starts as if after O, as decoding assumes.
    """
    table = np.stack(list(features.columns(passages)), axis=1)
    names = np.array([str(number) for number in range(len(features))], object)
    for low, high in pairwise(answers.bounds.tolist()):
        items = [[_START], *names[table[answers.rows[low:high]]].tolist()]
        yield items, [str(tag) for tag in (OUTSIDE, *answers.tags[low:high].tolist())]


def _train(trainer: _Trainer, features: Features, n_tags: int) -> LinearChain:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        trainer.train(str(path))
        model = _read_back(path)
    weights, transitions = np.zeros((len(features), n_tags)), np.zeros((n_tags, n_tags))
    for (feature, tag), weight in model.state_features.items():
        if feature != _START:
            weights[int(feature), int(tag)] = weight
    for (previous, tag), weight in model.transitions.items():
        transitions[int(previous), int(tag)] = weight
    # CRFsuite knows no tag that it never saw, such as the I of a label whose spans are one word.
    transitions[:, [str(tag) not in model.labels for tag in range(n_tags)]] = _NEVER
    return LinearChain(features, weights.astype(np.float32), transitions)


def _read_back(path: Path) -> Any:
    """CRFsuite ignores a failed write, so its file is checked against the size in its header."""
    content = path.read_bytes() if path.exists() else b""
    if content[4:8] == len(content).to_bytes(4, "little"):
        with suppress(ValueError, RuntimeError), pycrfsuite.Tagger().open(str(path)) as tagger:
            return tagger.info()
    raise OSError(errno.ENOSPC, "No room for CRFsuite's temporary files", tempfile.gettempdir())
