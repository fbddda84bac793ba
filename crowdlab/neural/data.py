"""What a tagger learns from, and how it reports its progress."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from threading import Event

import numpy as np

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import CrowdlabError, InputError, counted
from crowdlab.core.records import GOLD, Judgment, Known
from crowdlab.core.tags import TagSet, describe_losses
from crowdlab.neural.passages import Answers, Passages

log = logging.getLogger(__name__)

FEWEST_HELD_OUT = 300
"""Fewer held-out tokens than this judge an epoch too noisily to stop on."""


class StoppedError(CrowdlabError):
    """Training was stopped before there was any model to return."""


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
class TrainingSet:
    """What one call of `Tagger.fit` learns from, and where it reports and keeps its progress.

    In both corpora the judgments are the answers; neither has gold.
    With `aggregated`, each unit has one judgment. A judgment by `GOLD` is known to be right.
    """

    corpus: Corpus
    validation: Corpus | None
    aggregated: bool
    checkpoint: Path | None
    report: Callable[[Step], None]
    stop: Event

    def wait(self, epochs: int) -> None:
        """Report that the first of `epochs` is still to come, or raise if the run is to stop."""
        if self.stop.is_set():
            raise StoppedError
        self.report(Step(0, epochs))

    def split(self, share: float, seed: int) -> tuple[Corpus, Corpus | None]:
        """What to train on and what to stop on: the user's gold, or else held-out documents.

        A small corpus gives up more than `share`, but nothing if it cannot spare enough.
        """
        if self.validation is not None or not share:
            return self.corpus, self.validation
        groups = self.corpus.documents()
        if len(groups) * share < 1:
            groups = [[unit] for unit in range(len(self.corpus))]
        groups = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
        lengths = np.diff(self.corpus.tokens.bounds)
        tokens = np.cumsum([lengths[group].sum() for group in groups])
        enough = int(tokens.searchsorted(FEWEST_HELD_OUT)) + 1
        if enough > max(share, 0.25) * len(groups):
            log.info("There is too little text to hold any out, so every epoch runs.")
            return self.corpus, None
        held = set(chain(*groups[: max(enough, int(share * len(groups)))]))
        rest = (unit for unit in range(len(self.corpus)) if unit not in held)
        return self.corpus.select(rest), self.corpus.select(sorted(held))


def answers(corpus: Corpus, consensus: Consensus | str | None, known: Known) -> Corpus:
    """The units that have an answer to learn, with those answers as their judgments.

    The answers are a consensus, `GOLD` for the gold layer, or None for the judgments themselves.
    """
    corpus.check_known(known)
    given = _judgments(corpus, consensus)
    given.update({unit: (Judgment(GOLD, tuple(spans)),) for unit, spans in known.items()})
    units = [
        replace(unit, judgments=given[unit.id], gold=None) for unit in corpus if given.get(unit.id)
    ]
    if not units:
        raise InputError(
            f"{corpus.name} has no judgments to learn from. Give texts with `annotations`"
            + (f", or train on its gold layer with the consensus {GOLD!r}." if corpus.gold else ".")
        )
    if len(units) < len(corpus):
        log.info(f"Left out {counted(len(corpus) - len(units), 'texts')} with no answer to learn.")
    return Corpus(units, name=corpus.name)


def consensus_tags(consensus: Consensus, passages: Passages, tagset: TagSet) -> np.ndarray:
    """The tag that a consensus gives each token of its corpus."""
    return Answers.of(answers(consensus.corpus, consensus, {}), passages, tagset).tags


def check_gold(corpus: Corpus) -> None:
    if not corpus.gold:
        raise InputError(f"{corpus.name} has no gold. Load some, or learn from a consensus.")


def check_spans(training: Corpus) -> None:
    """Say what BIO tags lose of the answers, and raise InputError if nothing is left."""
    runs = TagSet(training.labels).project(training.flat.spans, training.flat.unit, training.tokens)
    if not len(runs.owner):
        raise InputError(f"{training.name} has no spans to learn from. Give some marked texts.")
    for note in describe_losses(runs.losses):
        log.info(note)
    if any(judgment.links for unit in training for judgment in unit.judgments):
        log.info("A tagger learns spans only, so the links are left out.")


def validation_answers(validation: Corpus, training: Corpus) -> Corpus:
    """The gold of `validation` as its judgments. One person's answers serve as gold too."""
    if not validation.gold and max((len(unit.judgments) for unit in validation), default=0) != 1:
        raise InputError(
            f"The validation data, {validation.name}, has no gold. Give one right answer for each "
            "text, or give no validation data and training stops on held-out judgments."
        )
    gold = answers(validation, GOLD if validation.gold else None, {})
    texts = {unit.text for unit in training}
    if (shared := sum(unit.text in texts for unit in gold)) > len(gold) / 10:
        log.warning(
            f"{shared:,} of the {len(gold):,} validation texts are training texts too, "
            "so the validation scores will be too high."
        )
    if set(gold.labels).isdisjoint(training.labels):
        raise InputError(
            f"The validation data's labels ({', '.join(gold.labels) or 'none'}) are not among the "
            f"training data's ({', '.join(training.labels)}). Use the same names in both."
        )
    return gold


def _judgments(
    corpus: Corpus, consensus: Consensus | str | None
) -> dict[str, tuple[Judgment, ...]]:
    if consensus is None:
        return {unit.id: unit.judgments for unit in corpus}
    if not isinstance(consensus, Consensus):
        check_gold(corpus)
        return {unit: (Judgment(GOLD, spans),) for unit, spans in corpus.gold.items()}
    texts = {unit.id: unit.text for unit in consensus.corpus}
    for unit in corpus:
        if texts.get(unit.id) != unit.text:
            raise InputError(
                f"The consensus does not answer text {unit.id!r} of {corpus.name}. "
                "Give a consensus of this corpus."
            )
    # Where nobody looked, an empty consensus is no evidence that the text holds nothing.
    return {unit.id: (answer,) for unit, answer in consensus if unit.judgments or answer.spans}
