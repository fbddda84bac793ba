"""What every two judgments of one text have in common, summed by text or by couple of workers.

A text with 200 judgments has 19,900 pairs, so none is listed. Each judgment is a row of a sparse
matrix whose columns belong to one text each, and a sum over pairs is then a matrix product.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.tags import TagSet
from crowdlab.core.text import distinct, offsets
from crowdlab.metrics.table import SpanTable, cover, ones_at

Matrix: TypeAlias = sparse.csr_array


class Marks(NamedTuple):
    """A row for each judgment."""

    chosen: Matrix  # [judgment, span]: whether it has this one of its text's distinct spans
    near: Matrix  # whether it has a span of that label which overlaps it
    pieces: Matrix  # the stretches of tokens that it marks, and then those with their labels
    tokens: Matrix  # the same, with each stretch's length
    labels: Matrix  # its tokens under each label, then under none


class Tally(NamedTuple):
    """Sums over pairs of judgments, with a row for each text or couple."""

    spans: np.ndarray  # in the two judgments together
    matched: np.ndarray  # of those, the ones that the other judgment has too
    overlapped: np.ndarray  # the ones that overlap a span of their label in the other
    disputed: np.ndarray  # tokens whose labels differ
    labels: Matrix  # the two judgments' tokens under each label, then under none


class Sums:
    """Sums over the pairs of judgments of each text. Each pair counts in both of its orders."""

    def __init__(self, unit: np.ndarray, n_units: int) -> None:
        self._in_unit = ones_at(np.arange(len(unit)), unit, (len(unit), n_units))

    def common(self, first: Matrix, second: Matrix) -> np.ndarray:
        """The products of one judgment's row in `first` and the other's in `second`."""
        return self._in_unit.T @ (first @ second.sum(axis=0) - first.multiply(second).sum(axis=1))

    def each(self, values: np.ndarray) -> np.ndarray:
        """The two judgments' values."""
        return self.common(scaled(self._in_unit, values[:, None]), self._in_unit)

    def labels(self, marks: Marks) -> Matrix:
        return scaled(self._in_unit, self._in_unit.sum(axis=0) - 1).T.tocsr() @ marks.labels

    def tally(self, marks: Marks) -> Tally:
        marked = self.each(marks.labels[:, :-1].sum(axis=1))
        return Tally(
            spans=self.each(marks.chosen.sum(axis=1)),
            matched=self.common(marks.chosen, marks.chosen),
            overlapped=self.common(marks.chosen, marks.near),
            disputed=marked - self.common(marks.pieces, marks.tokens) / 2,
            labels=self.labels(marks),
        )


class Couples(Sums):
    """The same for each two readers, `first` and `second`, who share some `units`. A reader is a
    number for a worker, or for a worker in one document."""

    def __init__(self, unit: np.ndarray, n_units: int, reader: np.ndarray) -> None:
        super().__init__(unit, n_units)
        self._unit, self._reader, self._size = unit, reader, reader.max(initial=0) + 1
        self._own = ones_at(reader, np.arange(len(unit)), (self._size, len(unit)))
        self._did = self._own @ self._in_unit
        shared = sparse.triu(self._did @ self._did.T, 1, "csr").sorted_indices()
        self.first, self.second = np.array(shared.nonzero(), np.int64)
        self.units, self._keys = shared.data.astype(int), self.first * self._size + self.second

    def __len__(self) -> int:
        return len(self.first)

    def number(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The couple of these two readers."""
        keys = np.minimum(one, other, dtype=np.int64) * self._size + np.maximum(one, other)
        return self._keys.searchsorted(keys)

    def common(self, first: Matrix, second: Matrix) -> np.ndarray:
        sums = ((self._own @ first) @ (self._own @ second).T).tocoo()
        apart = sums.row != sums.col
        return np.bincount(
            self.number(sums.row[apart], sums.col[apart]), sums.data[apart], len(self)
        )

    def labels(self, marks: Marks) -> Matrix:
        first, second = self._sides(marks)
        return first + second

    def chance(self, marks: Marks) -> np.ndarray:
        """The tokens that each couple would dispute by chance, given their own shares of labels."""
        first, second = self._sides(marks)
        tokens = first.sum(axis=1)
        return tokens - first.multiply(second).sum(axis=1) / np.maximum(tokens, 1)

    def _sides(self, marks: Marks) -> list[Matrix]:
        """[couple, label]: the first reader's tokens in the shared texts, and the second's."""
        given, width = marks.labels.tocoo(), marks.labels.shape[1]
        cells = self._reader[given.row] * width + given.col, self._unit[given.row]
        own = Matrix((given.data, cells), (self._size * width, self._did.shape[1]))
        sums = (own @ self._did.T).tocoo()
        (reader, label), other = np.divmod(sums.row, width), sums.col
        return [
            Matrix(
                (sums.data[side], (self.number(reader[side], other[side]), label[side])),
                (len(self), width),
            )
            for side in (reader < other, reader > other)
        ]


class Judgments:
    """Judgment j is by `corpus.workers[worker[j]]`, on the text `unit[j]`, which has `sizes`."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.unit = corpus, corpus.flat.unit
        numbers = {worker: number for number, worker in enumerate(corpus.workers)}
        names = corpus.flat.workers
        self.worker = np.array([numbers.get(name, -1) for name in names], int)[corpus.flat.worker]
        self.sizes = np.bincount(self.unit, minlength=len(corpus))
        self.by_unit = Sums(self.unit, len(corpus))

    @cached_property
    def by_couple(self) -> Couples:
        return Couples(self.unit, len(self.corpus), self.worker)

    @cached_property
    def choices(self) -> tuple[SpanTable, Matrix]:
        """Each text's distinct spans, and [judgment, span]: whether that judgment has it."""
        by_unit: list[list[Span]] = []
        columns, first = [], 0
        for unit in self.corpus:
            own: dict[Span, int] = {}
            spans = (span for each in unit.judgments for span in each.spans)
            columns += [own.setdefault(span, first + len(own)) for span in spans]
            by_unit.append([*own])
            first += len(own)
        flat = self.corpus.flat.spans
        chosen = ones_at(flat.owner[flat.fragment <= 1], np.array(columns, int), (len(self), first))
        return SpanTable(by_unit), chosen.sign()

    def __len__(self) -> int:
        return len(self.unit)

    def pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every two judgments of one text, in batches no larger than the number of judgments."""
        first, stop = np.arange(len(self)), offsets(self.sizes)[self.unit + 1]
        for step in range(1, self.sizes.max(initial=0)):
            first = first[first + step < stop[first]]
            yield first, first + step

    def marks(self, labels: Sequence[str]) -> Marks:
        """Spans of other labels are passed over."""
        (table, chosen), tokens = self.choices, self.corpus.tokens
        chosen = scaled(chosen, np.array([each in labels for each in table.label], bool))
        runs = TagSet(labels).project(self.corpus.flat.spans, self.unit, tokens)
        shift = np.append(0 * runs.label, 1 + runs.label) * len(tokens.ranges)
        first, stop = np.tile(runs.first, 2) + shift, np.tile(runs.stop, 2) + shift
        edges = distinct(np.concatenate([[0], first, stop]))
        places = np.tile(runs.owner, 2), edges.searchsorted(first), edges.searchsorted(stop)
        pieces = cover(*places, (len(self), len(edges) - 1))
        cells = runs.stop - runs.first, (runs.owner, runs.label)
        inside = Matrix(cells, (len(self), len(labels)))
        outside = np.diff(tokens.bounds)[self.unit] - inside.sum(axis=1)
        counts = sparse.hstack([inside, Matrix(outside[:, None])], "csr")
        return Marks(chosen, self._near, pieces, scaled(pieces, np.diff(edges)), counts)

    @cached_property
    def _near(self) -> Matrix:
        table, chosen = self.choices
        ours, theirs = table.overlaps(table)
        alike = table.label[ours] == table.label[theirs]
        overlaps = ones_at(ours[alike], theirs[alike], (len(table),) * 2)
        return chosen.astype(bool) @ overlaps.astype(bool)


def scaled(matrix: Matrix, factors: np.ndarray) -> Matrix:
    """Without the cells that become 0, which a product would still visit."""
    result = matrix.multiply(factors).tocsr()
    result.eliminate_zeros()
    return result
