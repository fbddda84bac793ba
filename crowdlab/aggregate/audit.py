"""How good an answer is: draw random units to check, and estimate its quality from them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crowdlab.aggregate.auto import Auto
from crowdlab.aggregate.base import Aggregator, fingerprints
from crowdlab.aggregate.tuning import retune
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted
from crowdlab.core.records import Check, Known, Span
from crowdlab.core.sampling import shuffled

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_FEWEST_UNITS = 3
_TOKENS_TO_A_SPAN = 15
_NOT_BY_CHANCE = 0.001
BORROWED_GROUPS = 20
_ALIKE_IN_A_GROUP = 0.05  # the correlation of errors among the spans of a unit or document

Amended = tuple[tuple[Span, ...], tuple[Span, ...]]
"""A unit's answer once a person has corrected it, and once rules have changed it too."""
Amend = Callable[[int, tuple[Span, ...]], Amended]
"""Gives them from a unit's position and the model's answer."""


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{100 * self.value:.0f} ({100 * self.low:.0f} to {100 * self.high:.0f})"


@dataclass(frozen=True)
class Estimate:
    """Exact-span scores of the units that were not checked, from 0 to 1, with 95% intervals."""

    precision: Interval
    recall: Interval
    f1: Interval
    units: int  # in the sample
    spans: int  # right spans in those units
    counts: "SampleCounts | None" = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, dict[str, float]]:
        return {name: getattr(self, name)._asdict() for name in ("precision", "recall", "f1")}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame.from_dict(self.to_dict(), "index")

    def __str__(self) -> str:
        return (
            f"Judging by {counted(self.units, 'checked texts')} with {counted(self.spans, 'spans')}"
            f", the other texts have a precision of {self.precision}, a recall of {self.recall} "
            f"and an F1 of {self.f1}. The ranges are 95% intervals for exact spans, and hold only "
            "if the checked texts were drawn at random."
        )


def describe_quality(found: Estimate | None) -> str:
    return str(found) if found else (
        "The quality of this answer is unknown. To measure it, draw a random sample with "
        "`crowdlab audit`, annotate it, and give it back with `--gold PATH --use-gold`."
    )  # fmt: skip


def audit(
    corpus: Corpus, spans: int = 100, seed: int = 0, *, consensus: Consensus | None = None
) -> Corpus:
    """Random judged texts that hold about `spans` spans by the `consensus`, in drawing order.
    If nobody has judged any, all are drawn from, and their words stand in for their spans.

    A text's place in the draw depends only on its words and the seed. So a larger sample begins
    with the smaller one, and adding texts or answers leaves the others in their order.
    """
    if spans < 1:
        raise InputError(f"A sample of {spans} spans is empty. Ask for 1 or more, such as 100.")
    if order := drawing_order(corpus, seed):
        sizes = np.array([*map(len, (consensus or Auto().fit_predict(corpus)).spans)])
    else:
        order, sizes = shuffled(corpus, seed), np.diff(corpus.tokens.bounds) / _TOKENS_TO_A_SPAN
    return corpus.select(order[: sizes[order].cumsum().searchsorted(spans) + 1])


def drawing_order(corpus: Corpus, seed: int = 0) -> list[int]:
    """The positions of the judged texts, in the order in which `audit` draws them."""
    return [position for position in shuffled(corpus, seed) if corpus.units[position].judgments]


def estimate(
    model: Aggregator,
    corpus: Corpus,
    sample: Known,
    *,
    known: Known | None = None,
    checks: Sequence[Check] = (),
    threshold: float | None = None,
    learns: bool = True,
    amend: Amend = lambda position, spans: (spans, spans),
) -> Estimate | None:
    """The quality of the model's answer, after `amend`, for the units without a known answer.

    `sample` has the right spans of units that were drawn at random. Each is scored by a model that
    has learned from the rest of the sample, and from any other `known` units and `checks`. Unless
    `learns`, `model` is scored as it is, on the units that it neither learned from nor was tuned
    on. There is no estimate without a few such units, or if they are plainly no random sample.
    """
    corpus.check_known(sample)
    known = {**(known or {}), **sample}
    sample = sample if learns else _unseen(model, corpus, sample)
    if len(sample) < _FEWEST_UNITS:
        return None
    judged = np.array([bool(unit.judgments) for unit in corpus])
    drawn = np.array([unit.id in sample for unit in corpus]) & judged
    rest = np.array([unit.id not in known for unit in corpus]) & judged
    groups = _groups(corpus, drawn)
    if drawn.sum() < _FEWEST_UNITS or not rest.any() or _is_disputed(corpus, drawn, rest, groups):
        return None

    def answer(without: set[str]) -> Sequence[tuple[Span, ...]]:
        units = {key: spans for key, spans in known.items() if key not in without}
        parts = [check for check in checks if check.unit_id not in without]
        # Settings that were chosen on the held-out units would flatter them.
        is_tuned = learns and model.tuned_on_ & fingerprints(corpus, without)
        fair = retune(model, corpus, units).fit(corpus, known=units) if is_tuned else model
        taught = fair.learn(corpus, units, parts) if learns else model
        return taught.predict(corpus, threshold=threshold).spans

    spans, positions = list(answer(set())), np.flatnonzero(drawn)
    group = np.unique(groups[drawn], return_inverse=True)[1]
    folds = group % (5 if model.learns_quickly and not model.tuned_on_ else 2)
    for fold in np.unique(folds) if learns else ():
        held_out = answer({corpus.units[position].id for position in positions[folds == fold]})
        for position in positions[folds == fold]:
            spans[position] = held_out[position]

    answers = [amend(position, own) for position, own in enumerate(spans)]
    marks = np.bincount(corpus.flat.unit[corpus.flat.spans.owner], minlength=len(corpus))
    usual = marks / np.bincount(corpus.flat.unit, minlength=len(corpus)).clip(min=1)
    guesses = np.column_stack([[*starmap(_guess, answers)], usual + usual[judged].mean() / 2])
    right = {position: set(sample[corpus.units[position].id]) for position in positions}
    truth = [(len(gold.intersection(answers[p][1])), len(gold)) for p, gold in right.items()]
    by_group = np.zeros((group.max() + 1, 6))
    np.add.at(by_group, group, np.column_stack([guesses[drawn], truth]))
    counts = SampleCounts(by_group, guesses[rest].sum(axis=0), len(positions), int(rest.sum()))
    return counts.estimate()


def _unseen(model: Aggregator, corpus: Corpus, sample: Known) -> Known:
    """The part of the sample that had no say in the model."""
    if model.learned_from_ is None:
        log.warning(
            "This model's file is too old to say what it learned from, so no gold can measure it. "
            "Fit and save it again."
        )
        return {}
    seen = model.learned_from_ | model.tuned_on_
    unseen = {key: own for key, own in sample.items() if not seen & fingerprints(corpus, [key])}
    if len(unseen) < len(sample):
        log.warning(
            f"The model learned from or was tuned on {counted(len(sample) - len(unseen), 'texts')} "
            "of the gold, which therefore cannot measure it. Draw more with `crowdlab audit`."
        )
    return unseen


def _guess(before: Sequence[Span], after: Sequence[Span]) -> tuple[int, float, float]:
    """How many spans the rules leave, and how many right ones they keep and drop by the model's
    confidence. So a rule counts as wrong, except as far as the sample shows it to be right."""
    kept = sum(span.confidence or 0 for span in before if before is after or span in after)
    return len(after), kept, sum(span.confidence or 0 for span in before) - kept


def _groups(corpus: Corpus, drawn: np.ndarray) -> np.ndarray:
    """What was drawn, as a number for each unit: whole documents, or else single units."""
    documents = corpus.document_numbers
    touched = np.isin(documents, documents[drawn])
    whole = drawn.sum() > 0.8 * touched.sum() and len(set(documents[drawn])) >= _FEWEST_UNITS
    return documents if whole else np.arange(len(corpus))


def _is_disputed(corpus: Corpus, drawn: np.ndarray, rest: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the workers disagree on the sample more, or less, than chance could explain."""
    from scipy.stats import mannwhitneyu

    flat, spans = corpus.flat, corpus.flat.spans
    unit = flat.unit[spans.owner]
    key = np.unique((spans.start << 32) + spans.end, return_inverse=True)[1] * len(spans.labels)
    key = (key + spans.label) * len(corpus) + unit
    _, mark, votes = np.unique(key, return_index=True, return_counts=True)
    disputes = np.bincount(unit[mark], votes < np.bincount(flat.unit)[unit[mark]], len(corpus))
    by_group = np.bincount(groups, disputes) / np.bincount(groups).clip(min=1)
    checked, others = (by_group[np.unique(groups[side])] for side in (drawn, rest))
    if np.ptp(by_group) == 0 or mannwhitneyu(checked, others).pvalue > _NOT_BY_CHANCE:
        return False
    log.warning(
        f"The checked texts have {checked.mean():.1f} disputed spans each, and the others "
        f"{others.mean():.1f}. They are no random sample, so they cannot measure the quality."
    )
    return True


@dataclass(frozen=True, eq=False)
class SampleCounts:
    """`by_group` has a row for each drawn unit or document: its kept spans, their confidence, that
    of the spans that rules dropped, its size, its right kept spans and its right spans. `rest` sums
    the first four elsewhere."""

    by_group: np.ndarray
    rest: np.ndarray
    units: int
    other_units: int

    def estimate(self, borrowed: int = BORROWED_GROUPS) -> Estimate:
        """Wilson's interval, so that a sample without a single error claims no certainty.

        Errors come in clusters, so a span is worth less than an independent one. The jackknife says
        how much less, but not well from a dozen documents: `borrowed` usual groups steady it.
        """
        from scipy.stats import t

        total, n = self.by_group.sum(axis=0), len(self.by_group)
        value = self._scores(total[None])[:, 0]
        variance = (n - 1) * self._scores(total - self.by_group).var(axis=1)
        spans = np.array([total[0], total[5], (total[0] + total[5]) / (2 - value[2])]).clip(1e-6)
        seen = np.where(variance > 1e-12, variance * spans / (value * (1 - value)).clip(1e-3), 1)
        usual = 1 + _ALIKE_IN_A_GROUP * (spans / n - 1).clip(min=0)
        clustering = ((n - 1) * seen + borrowed * usual) / (n - 1 + borrowed)
        # The other units are a chance draw too.
        worth = spans / clustering.clip(min=0.8) / (1 + self.units / self.other_units)
        pull = t.ppf(0.975, n - 1 + borrowed) ** 2 / worth
        centre = (value + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
        rows = np.column_stack([value, centre - reach, centre + reach]).clip(0, 1).round(6)
        precision, recall, f1 = (Interval(*row) for row in rows.tolist())
        return Estimate(precision, recall, f1, self.units, int(total[5]), self)

    def _scores(self, sums: np.ndarray) -> np.ndarray:
        """Prediction-powered estimates (Angelopoulos et al. 2023): the confidences say how many of
        the other units' spans are right, and the sample says how far the confidences are off."""
        (kept, confidence, dropped, size, hits, gold), rest = sums.T, self.rest
        found = (rest[1] + rest[0] * (hits - confidence) / kept.clip(min=1)).clip(0, rest[0])
        missed = rest[2] + rest[3] * (gold - hits - dropped) / size.clip(min=1e-9)
        true = found + missed.clip(min=0)
        shares = found, found, 2 * found
        return np.array(shares) / np.array([rest[0] + 0 * true, true, rest[0] + true]).clip(1e-9)
