"""Precision, recall and F1 of spans, links and tag sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Known, Span
from crowdlab.core.tags import TagSet, find_runs
from crowdlab.metrics.matching import Credits, Match, match_exactly, match_spans

MEASURES = ("precision", "recall", "f1")
_FEWEST_DOCUMENTS = 5


def measures(totals: np.ndarray) -> np.ndarray:
    """[..., (precision, recall, f1)] from [..., (credit, predicted spans, credit, gold spans)].

    A share of no spans is NaN. F1 is NaN only if neither side has a span.
    """
    with np.errstate(invalid="ignore"):
        precision, recall = totals[..., 0] / totals[..., 1], totals[..., 2] / totals[..., 3]
        f1 = np.nan_to_num(2 * precision * recall / (precision + recall))
    f1 = np.where(totals[..., 1] + totals[..., 3] > 0, f1, np.nan)
    return np.stack([precision, recall, f1], axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Shares from 0 to 1, with the credits behind them. `match` names the scoring convention."""

    predicted: Credits
    gold: Credits
    match: str
    units: tuple[str, ...]  # the id of each scored unit
    documents: np.ndarray  # each one's `resampling_groups`

    @cached_property
    def by_document(self) -> np.ndarray:
        """The totals that `measures` takes, a row for each document."""
        count = self.documents.max(initial=-1) + 1
        return np.hstack(
            [side.totals(self.documents, count) for side in (self.predicted, self.gold)]
        )

    @property
    def precision(self) -> float:
        return self.to_dict()["precision"]

    @property
    def recall(self) -> float:
        return self.to_dict()["recall"]

    @property
    def f1(self) -> float:
        return self.to_dict()["f1"]

    def to_dict(self) -> dict[str, float]:
        return dict(zip(MEASURES, measures(self.by_document.sum(axis=0)).tolist(), strict=True))

    def by_label(self) -> pd.DataFrame:
        """A row for each label: the measures, and the numbers of `predicted` and `gold` spans."""
        labels = sorted({*self.predicted.label, *self.gold.label})
        rows = []
        for label in labels:
            ours, theirs = (
                side.credit[side.label == label] for side in (self.predicted, self.gold)
            )
            totals = np.array([ours.sum(), len(ours), theirs.sum(), len(theirs)])
            rows.append((*measures(totals), len(ours), len(theirs)))
        return pd.DataFrame(rows, pd.Index(labels, name="label"), [*MEASURES, "predicted", "gold"])

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.to_dict().items())
        return f"<Scores ({self.match}, {len(self.units):,} texts): {figures}>"


def evaluate(
    consensus: Consensus,
    gold: Known | None = None,
    *,
    match: Match = "exact",
    split: str | None = None,
) -> Scores:
    """Score the units that have gold: the corpus's own, or `gold` by unit id.

    `exact` is CoNLL's match, `overlap` accepts any shared character under the same label, and
    `relaxed` is the word share of Nguyen et al. (2017). `split` keeps the units whose
    `meta["split"]` has that value.
    """
    corpus = consensus.corpus
    gold = corpus.gold if gold is None else gold
    corpus.check_known(gold)
    positions = gold_positions(corpus, gold, split)
    units = [corpus.units[position] for position in positions]
    predicted = [consensus.spans[position] for position in positions]
    credits = match_spans([u.text for u in units], predicted, [gold[u.id] for u in units], match)
    return _scores(corpus, positions, credits, match)


def evaluate_links(consensus: Consensus, *, split: str | None = None) -> Scores:
    """A link is right if its label and both its spans are exactly a gold link's."""
    corpus = consensus.corpus
    positions = gold_positions(corpus, corpus.gold, split)
    predicted = [_links(Judgment("", consensus.spans[p], consensus.links[p])) for p in positions]
    gold = [_links(corpus[position].gold) for position in positions]
    return _scores(corpus, positions, match_exactly(predicted, gold), "exact links")


def evaluate_tags(
    predicted: Sequence[Sequence[str]], gold: Sequence[Sequence[str]], *, strict: bool = False
) -> Scores:
    """Score BIO tags. An I that continues nothing opens a span, or if `strict` is no span."""
    if list(map(len, predicted)) != list(map(len, gold)):
        raise InputError("The predicted and gold tags differ in length. Give a tag for each token.")
    names = {tag for tags in (*predicted, *gold) for tag in tags}
    tagset = TagSet(sorted({name[2:] for name in names} - {""}))
    if unknown := names.difference(tagset.names):
        raise InputError(f"{min(unknown)!r} is no BIO tag. Use O, B-LABEL and I-LABEL.")

    def spans(tags: Sequence[str]) -> list[Span]:
        numbers = np.array([tagset.names.index(tag) for tag in tags], np.int64)
        runs = find_runs(numbers, np.array([0, len(tags)]), strict=strict)
        return [Span(first, stop, tagset.labels[k]) for first, stop, k in zip(*runs, strict=True)]

    credits = match_exactly(list(map(spans, predicted)), list(map(spans, gold)))
    numbers = np.arange(len(gold))
    return Scores(*credits, "strict" if strict else "lenient", tuple(map(str, numbers)), numbers)


def gold_positions(corpus: Corpus, gold: Known, split: str | None = None) -> list[int]:
    positions = [
        position
        for position, unit in enumerate(corpus)
        if unit.id in gold and (split is None or (unit.meta or {}).get("split") == split)
        if not unit.is_example
    ]
    if not positions:
        where = f" in the split {split!r}" if split else ""
        raise InputError(f"{corpus.name} has no gold{where} to score against. Add a gold layer.")
    return positions


def resampling_groups(documents: np.ndarray) -> np.ndarray:
    """Units' documents renumbered from 0, or each unit alone if there are too few to resample."""
    distinct, groups = np.unique(documents, return_inverse=True)
    return groups if len(distinct) >= _FEWEST_DOCUMENTS else np.arange(len(documents))


class _Linked(NamedTuple):
    label: str
    head: Span
    tail: Span


def _links(judgment: Judgment) -> list[_Linked]:
    return [_Linked(*link) for link in judgment.linked()]


def _scores(
    corpus: Corpus, positions: list[int], credits: tuple[Credits, Credits], match: str
) -> Scores:
    units = tuple(corpus.units[position].id for position in positions)
    return Scores(*credits, match, units, resampling_groups(corpus.document_numbers[positions]))
