"""How far workers agree with each other on the units that they share."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.metrics.bootstrap import RESAMPLES, bounds, reweightings
from crowdlab.metrics.matching import usual_match
from crowdlab.metrics.pairs import Couples, Judgments, Marks, Matrix, Tally, scaled
from crowdlab.metrics.questions import Orders, question_agreement
from crowdlab.metrics.rounds import split_rounds
from crowdlab.metrics.scores import resampling_groups
from crowdlab.metrics.table import ones_at

FIGURES = ("span_f1", "overlap_f1", "alpha", "kappa")
COLUMNS = (*FIGURES, "units", "reason")
MEASURES = {"span_f1": "span F1", "overlap_f1": "overlap F1", "alpha": "alpha", "kappa": "kappa"}
_ENOUGH_PAIRS, _ENOUGH_COUPLES = 100_000, 1_000


class Agreement:
    """Every table has the `COLUMNS`; `reason` says why a figure is undefined (NaN).

    `span_f1` and `overlap_f1` pool all pairs of judgments of a unit. Krippendorff's `alpha` and
    Cohen's `kappa` compare each token's label, or its lack of one. For more than two workers kappa
    is pooled: one minus the pairs' summed disagreement over their summed chance disagreement.

    >>> from crowdlab import Corpus, Judgment, Span, Unit
    >>> ana, ben = Span(0, 3, "PER"), Span(8, 11, "PER")
    >>> unit = Unit("1", "Ana met Ben", (Judgment("a", (ana, ben)), Judgment("b", (ana,))))
    >>> round(Agreement(Corpus([unit])).overall()["span_f1"].item(), 2)  # 2 * 1 shared / 3 spans
    0.67
    """

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._judgments = Judgments(corpus)

    def overall(self) -> pd.Series:
        return self._overall.rename("agreement")

    def intervals(self, *, resamples: int = RESAMPLES, seed: int = 0) -> pd.DataFrame:
        """A row for each figure: its `value`, and the `low` and `high` of a 95% interval.

        Documents are resampled whole, among those that two workers share. Beyond 200,000 pairs of
        judgments, a sample of the couples of workers may tell how far kappa's chance varies.
        """
        units = np.flatnonzero(self._judgments.sizes > 1)
        group = np.zeros(len(self.corpus), int)
        group[units] = resampling_groups(self.corpus.document_numbers[units])
        count, low_high = group.max(initial=0) + 1, np.full((2, len(FIGURES)), np.nan)
        if count > 1:
            sums = self._by_group(self._by_unit, group, count)
            chance = _reweighted_chance(self._judgments, self._marks, group)
            figures = [
                _figures(Tally(*(draws @ each for each in sums[0])), draws @ sums[1], chance(draws))
                for draws in reweightings(count, resamples, seed)
            ]
            low_high = bounds(np.concatenate(figures))
        value = self.overall()[list(FIGURES)].astype(float)
        return pd.DataFrame({"value": value, "low": low_high[0], "high": low_high[1]})

    @cached_property
    def figures(self) -> tuple[str, ...]:
        """The `FIGURES`, with the one to cite first. That is the overlap where the spans are long,
        or where most of those that overlap differ in their edges."""
        exact, overlap = self.overall()[["span_f1", "overlap_f1"]]
        loose = usual_match(self.corpus) == "relaxed" or exact < 0.6 * overlap
        return ("overlap_f1", "span_f1", "alpha", "kappa") if loose else FIGURES

    def by_question(self, order: Orders | None = None, exact: bool = False) -> pd.DataFrame:
        """Agreement on each attribute, label of whole texts, and links: `question_agreement`."""
        return question_agreement(self.corpus, order, exact)

    def summary(self, order: Orders | None = None, exact: bool = False) -> pd.DataFrame:
        """The table for a paper: each figure for the spans and for each question, with its 95%
        interval, and the number of texts, spans or pairs that several workers judged."""
        rows = []
        if self.corpus.labels:
            spans, texts = self.intervals(), self.overall()["units"]
            rows += [("spans", "text", MEASURES[m], *spans.loc[m], texts) for m in self.figures]
        for name, row in self.by_question(order, exact).iterrows():
            measure, figures = f"{row['scale']} alpha", row[["alpha", "low", "high", "items"]]
            rows.append((name, row["about"], measure, *figures))
        columns = ["question", "about", "measure", "value", "low", "high", "items"]
        return pd.DataFrame(rows, columns=columns)

    def by_round(self, field: str | None = None) -> pd.DataFrame:
        """A row for each round, with the `low` and `high` of its span F1; none without rounds.

        The rounds are those of `split_rounds`. Judgments are compared only within their own.
        """
        rounds, rows = split_rounds(self.corpus, field), []
        for each in map(Agreement, rounds.values()):
            rows.append({**each.overall(), **each.intervals().loc["span_f1", ["low", "high"]]})
        return pd.DataFrame(rows, pd.Index(rounds, name="round"), [*COLUMNS, "low", "high"])

    def by_label(self) -> pd.DataFrame:
        """Each label against everything else, so spans of other labels never hide it."""
        return pd.DataFrame(self._by_label, pd.Index(self.corpus.labels, name="label"), COLUMNS)

    def by_document(self) -> pd.DataFrame:
        firsts = (self.corpus.units[positions[0]] for positions in self.corpus.documents())
        names = pd.Index([unit.id if unit.doc is None else unit.doc for unit in firsts], name="doc")
        group, judgments = self.corpus.document_numbers, self._judgments
        keys = np.stack([group[judgments.unit], judgments.worker], axis=1)
        readers, reader = np.unique(keys, axis=0, return_inverse=True)
        couples = Couples(judgments.unit, len(self.corpus), reader.ravel())
        chance = np.bincount(readers[couples.first, 0], couples.chance(self._marks), len(names))
        units = np.bincount(group, judgments.sizes > 1)
        return _table(names, *self._by_group(self._by_unit, group, len(names)), chance, units)

    def by_worker(self) -> pd.DataFrame:
        """Each worker against the others: all the pairs that include them."""
        names, judgments = pd.Index(self.corpus.workers, name="worker"), self._judgments
        couples, (tally, chance) = judgments.by_couple, self._by_couple
        cells = np.append(couples.first, couples.second), np.tile(np.arange(len(couples)), 2)
        members = ones_at(*cells, (len(names), len(couples)))
        tally = Tally(*(members @ each for each in tally))
        units = np.bincount(judgments.worker, judgments.sizes[judgments.unit] > 1, len(names))
        return _table(names, tally, tally.disputed, members @ chance, units)

    def by_pair(self) -> pd.DataFrame:
        """A row for each two workers, `first` and `second`, who share a text."""
        names, couples = np.array(self.corpus.workers, object), self._judgments.by_couple
        both = [names[couples.first], names[couples.second]]
        index = pd.MultiIndex.from_arrays(both, names=["first", "second"])
        tally, chance = self._by_couple
        return _table(index, tally, tally.disputed, chance, couples.units).reset_index()

    def pair(self, first: str, second: str) -> pd.Series:
        """Any two workers, whether or not they share a unit."""
        if first == second or not {first, second} <= set(self.corpus.workers):
            raise InputError(f"Name two of the workers, not {first!r} and {second!r}.")
        others = set(self.corpus.workers) - {first, second}
        return Agreement(self.corpus.without_workers(others)).overall()

    @cached_property
    def _overall(self) -> pd.Series:
        return self._whole(self._marks, self._by_unit)

    @cached_property
    def _by_label(self) -> list[pd.Series]:
        marks = (self._judgments.marks([label]) for label in self.corpus.labels)
        return [self._whole(each, self._judgments.by_unit.tally(each)) for each in marks]

    @cached_property
    def _marks(self) -> Marks:
        return self._judgments.marks(self.corpus.labels)

    @cached_property
    def _by_unit(self) -> Tally:
        return self._judgments.by_unit.tally(self._marks)

    @cached_property
    def _by_couple(self) -> tuple[Tally, np.ndarray]:
        couples = self._judgments.by_couple
        return couples.tally(self._marks), couples.chance(self._marks)

    def _whole(self, marks: Marks, by_unit: Tally) -> pd.Series:
        group = np.zeros(len(self.corpus), int)
        chance = self._judgments.by_couple.chance(marks).sum(keepdims=True)
        units = np.bincount(group, self._judgments.sizes > 1, 1)
        return _table(pd.RangeIndex(1), *self._by_group(by_unit, group, 1), chance, units).iloc[0]

    def _by_group(self, by_unit: Tally, group: np.ndarray, count: int) -> tuple[Tally, np.ndarray]:
        """The sums of some groups of texts, and their disputed tokens for alpha. For alpha each
        judgment counts once in all, however many pairs it is in, so it does in `labels` too."""
        members = ones_at(group, np.arange(len(group)), (count, len(group)))
        weighted = scaled(members, 1 / (self._judgments.sizes - 1).clip(1))
        sums = Tally(*(members @ each for each in by_unit))
        return sums._replace(labels=weighted @ by_unit.labels), weighted @ by_unit.disputed


def _table(
    index: pd.Index, sums: Tally, disputed: np.ndarray, chance: np.ndarray, units: np.ndarray
) -> pd.DataFrame:
    table = pd.DataFrame(_figures(sums, disputed, chance), index, FIGURES)
    table["units"] = units.astype(int)
    reasons = {
        "no data: 0 shared documents": table["units"] == 0,
        "no data: no span was marked in the shared texts": table["span_f1"].isna(),
        "every token has the same label, so chance agreement is total": table["kappa"].isna(),
    }
    table["reason"] = np.select(list(reasons.values()), list(reasons), "")
    return table


def _figures(sums: Tally, disputed: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """[row, figure], given the `disputed` tokens for alpha, and those by `chance` for kappa."""
    total, squares = sums.labels.sum(axis=1), (sums.labels * sums.labels).sum(axis=1)
    alpha = 1 - _share(2 * disputed, (total**2 - squares) / np.maximum(total - 1, 1))
    exact, overlap = _share(sums.matched, sums.spans), _share(sums.overlapped, sums.spans)
    return np.stack([exact, overlap, alpha, 1 - _share(sums.disputed, chance)], axis=1)


def _reweighted_chance(
    judgments: Judgments, marks: Marks, group: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from [draw, group], how often each group of texts counts, to kappa's chance.

    Each draw changes every couple's shares of labels. In a large crowd, an even sample of the
    couples stands for all.
    """
    couples, worker = judgments.by_couple, judgments.worker
    step = max(1, min(couples.units.sum() // _ENOUGH_PAIRS, len(couples) // _ENOUGH_COUPLES))
    batches = (
        np.stack(pair)[:, sum(worker[j] for j in pair) % step == 0] for pair in judgments.pairs()
    )
    pairs = np.hstack([*batches])
    pairs = np.where(worker[pairs[0]] < worker[pairs[1]], pairs, pairs[::-1])
    sampled, couple = np.unique(couples.number(*worker[pairs]), return_inverse=True)
    of_pair, count = group[judgments.unit[pairs[0]]], group.max() + 1
    given = [marks.labels[side].astype(float).tocoo() for side in pairs]
    keys = [couple[own.row] * own.shape[1] + own.col for own in given]
    cells, cell = np.unique(np.concatenate(keys), return_inverse=True)
    first, second = (  # [(couple, label), group]
        Matrix((own.data, (rows, of_pair[own.row])), (len(cells), count))
        for own, rows in zip(given, np.split(cell, [len(keys[0])]), strict=True)
    )
    members = ones_at(cells // given[0].shape[1], np.arange(len(cells)), (len(sampled), len(cells)))
    shared = members @ first
    every = couples.chance(marks)
    scale = _share(every.sum(), every[sampled].sum())

    def chance(draws: np.ndarray) -> np.ndarray:
        tokens = shared @ draws.T
        alike = members @ ((first @ draws.T) * (second @ draws.T)) / np.maximum(tokens, 1)
        return scale * (tokens - alike).sum(axis=0)

    return chance


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 1e-9, whole, np.nan)
