"""What a tagger learns from, and how it reports its progress."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from crowdlab import registry
from crowdlab.consensus import Consensus
from crowdlab.corpus import Corpus
from crowdlab.errors import InputError
from crowdlab.records import GOLD, Judgment, Known

if TYPE_CHECKING:
    from crowdlab.aggregate.base import Aggregator

log = logging.getLogger(__name__)

FEWEST_HELD_OUT = 20
"""Fewer held-out units than this judge an epoch too noisily to stop on."""


@dataclass(frozen=True)
class Step:
    """How training stands. A step with a whole `epoch` ends that epoch, and joins `history_`."""

    epoch: float
    epochs: int
    loss: float | None = None  # a token, on the training data
    validation_loss: float | None = None
    validation_f1: float | None = None  # from 0 to 1

    @property
    def ends_epoch(self) -> bool:
        return self.epoch == int(self.epoch) > 0

    def __str__(self) -> str:
        figures = [
            ("loss", self.loss, ".4f"),
            ("validation loss", self.validation_loss, ".4f"),
            ("validation F1", self.validation_f1, ".1%"),
        ]
        shown = (f"{name} {value:{style}}" for name, value, style in figures if value is not None)
        return f"Epoch {self.epoch:g}: {', '.join(shown)}"


@dataclass(frozen=True)
class Lesson:
    """One call of `Tagger.fit`. In both corpora the judgments are the answers; neither has gold.

    With `aggregated`, each unit has one judgment. A judgment by `GOLD` is known to be right.
    """

    corpus: Corpus
    validation: Corpus | None
    aggregated: bool
    checkpoint: Path | None
    report: Callable[[Step], None]
    stop: Event

    def split(self, share: float, seed: int) -> tuple[Corpus, Corpus | None]:
        """What to train on and what to stop on: the user's gold, or else held-out documents."""
        if self.validation is not None:
            return self.corpus, self.validation
        documents = self.corpus.documents()
        order = np.random.default_rng(seed).permutation(len(documents))
        held = {unit for index in order[: int(share * len(order))] for unit in documents[index]}
        if len(held) < FEWEST_HELD_OUT:
            return self.corpus, None
        rest = (unit for unit in range(len(self.corpus)) if unit not in held)
        return self.corpus.select(rest), self.corpus.select(sorted(held))


def answers(
    corpus: Corpus, consensus: "str | Aggregator | Consensus | None", known: Known
) -> Corpus:
    """The units that have an answer to learn, with those answers as their judgments."""
    corpus.check_known(known)
    given = _judgments(corpus, consensus, known)
    given.update({unit: (Judgment(GOLD, tuple(spans)),) for unit, spans in known.items()})
    units = [
        replace(unit, judgments=given[unit.id], gold=None) for unit in corpus if given.get(unit.id)
    ]
    if not units:
        raise InputError(
            f"{corpus.name} has no judgments to learn from. Give units with `annotations`"
            + (f", or train on its gold layer with the consensus {GOLD!r}." if corpus.gold else ".")
        )
    if len(units) < len(corpus):
        log.info(f"Left out {len(corpus) - len(units):,} units that have no answer to learn from.")
    return Corpus(units, name=corpus.name)


def validation_answers(validation: Corpus, training: Corpus) -> Corpus:
    """The gold of `validation` as its judgments."""
    if not validation.gold:
        raise InputError(
            f"The validation data, {validation.name}, has no gold. Give units with `gold`, or "
            "give no validation data and training stops on held-out judgments."
        )
    gold = answers(validation, GOLD, {})
    if set(gold.labels).isdisjoint(training.labels):
        raise InputError(
            f"The validation data's labels ({', '.join(gold.labels) or 'none'}) are not among the "
            f"training data's ({', '.join(training.labels)}). Use the same names in both."
        )
    return gold


def _judgments(
    corpus: Corpus, consensus: "str | Aggregator | Consensus | None", known: Known
) -> dict[str, tuple[Judgment, ...]]:
    if consensus is None:
        return {unit.id: unit.judgments for unit in corpus}
    if consensus == GOLD:
        if not corpus.gold and not known:
            raise InputError(f"{corpus.name} has no gold. Add a gold layer, or name a method.")
        return {unit: (Judgment(GOLD, spans),) for unit, spans in corpus.gold.items()}
    if not isinstance(consensus, Consensus):
        method = registry.aggregator(consensus) if isinstance(consensus, str) else consensus
        consensus = method.fit_predict(corpus, known=known)
    texts = {unit.id: unit.text for unit in consensus.corpus}
    for unit in corpus:
        if texts.get(unit.id) != unit.text:
            raise InputError(
                f"The consensus does not answer unit {unit.id!r} of {corpus.name}. "
                "Give a consensus of this corpus."
            )
    # Where nobody looked, an empty consensus is no evidence that the text holds nothing.
    return {unit.id: (answer,) for unit, answer in consensus if unit.judgments or answer.spans}
