"""Every two judgments of one unit, and what they have in common."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.core.tags import TagSet
from crowdlab.core.text import offsets
from crowdlab.metrics.table import Answers, SpanTable, cover, ones_at


class Tally(NamedTuple):
    """A row for each pair."""

    spans: np.ndarray  # in the two judgments together
    matched: np.ndarray  # of those, the ones that the other judgment has too
    overlapped: np.ndarray  # the ones that overlap a span of their label in the other
    disputed: np.ndarray  # tokens whose labels differ
    first_labels: sparse.csr_array  # the first judgment's tokens under each label, then under none
    second_labels: sparse.csr_array


class Pairs:
    """`first` and `second` index `judgments`; the first worker's name sorts before the second's."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        by_name = attrgetter("worker")
        self.judgments = [each for unit in corpus for each in sorted(unit.judgments, key=by_name)]
        numbers = {worker: number for number, worker in enumerate(corpus.workers)}
        sizes = np.array([len(unit.judgments) for unit in corpus], np.int64)
        self.worker = np.array([numbers[each.worker] for each in self.judgments], np.int64)
        self.position = np.repeat(np.arange(len(corpus)), sizes)

        blocks = (range(low, high) for low, high in pairwise(offsets(sizes)))
        pairs = [pair for block in blocks for pair in combinations(block, 2)]
        self.first, self.second = np.array(pairs, np.int64).reshape(-1, 2).T
        self.unit = self.position[self.first]
        self.couple = self.worker[self.first] * len(numbers) + self.worker[self.second]
        self.weight = 1 / (sizes[self.unit] - 1)  # so that each judgment counts once in all

    def __len__(self) -> int:
        return len(self.first)

    def common(self, first: sparse.csr_array, second: sparse.csr_array) -> np.ndarray:
        """For matrices with a row for each judgment, the product of each pair's two rows."""
        return first[self.first].multiply(second[self.second]).sum(axis=1)

    def tally(self, labels: Sequence[str]) -> Tally:
        """Spans of other labels are passed over."""
        tagset, tokens = TagSet(labels), self.corpus.tokens
        answers = [[s for s in each.spans if s.label in tagset.index] for each in self.judgments]
        table, chosen = self.choices(answers)
        ours, theirs = table.overlaps(table)
        alike = table.label[ours] == table.label[theirs]
        near = (chosen @ ones_at(ours[alike], theirs[alike], (len(table),) * 2)).sign()
        n_spans = chosen.sum(axis=1)

        runs = tagset.project(answers, self.position, tokens)
        width = len(tokens.ranges)
        marked = cover(runs.owner, runs.first, runs.stop, (len(answers), width))
        shift, shape = runs.label * width, (len(answers), width * len(labels))
        labelled = cover(runs.owner, runs.first + shift, runs.stop + shift, shape)
        n_marked = marked.sum(axis=1)
        in_either = n_marked[self.first] + n_marked[self.second] - self.common(marked, marked)
        inside = (runs.stop - runs.first, (runs.owner, runs.label))
        outside = np.diff(tokens.bounds)[self.position] - n_marked
        counts = sparse.hstack(
            [
                sparse.csr_array(inside, (len(answers), len(labels))),
                sparse.csr_array(outside[:, None]),
            ],
            "csr",
        )
        return Tally(
            spans=n_spans[self.first] + n_spans[self.second],
            matched=2 * self.common(chosen, chosen),
            overlapped=self.common(chosen, near) + self.common(near, chosen),
            disputed=in_either - self.common(labelled, labelled),
            first_labels=counts[self.first],
            second_labels=counts[self.second],
        )

    def choices(self, answers: Answers) -> tuple[SpanTable, sparse.csr_array]:
        """Each unit's distinct spans, and [judgment, span]: whether that answer has it."""
        given = SpanTable(answers)
        keys = list(zip(self.position[given.answer].tolist(), given.spans, strict=True))
        columns: dict[tuple[int, Span], int] = {}
        column = np.array([columns.setdefault(key, len(columns)) for key in keys], np.int64)
        by_unit: list[list[Span]] = [[] for _ in self.corpus]
        for position, span in columns:
            by_unit[position].append(span)
        return SpanTable(by_unit), ones_at(given.answer, column, (len(answers), len(columns)))
