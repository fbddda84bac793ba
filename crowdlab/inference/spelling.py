"""What the text models see of a token, as 64-bit keys that mean the same in every shard."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.text import code_points, offsets
from crowdlab.inference import kernels

_KIND_SHIFT = np.uint64(60)


class Spelling:
    """Keys for each token of a corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._codes = code_points("".join(unit.text for unit in corpus))
        self._corpus, self._starts = corpus, offsets([len(unit.text) for unit in corpus])
        starts = self._starts[:-1]
        self._ranges = corpus.tokens.ranges + starts.repeat(np.diff(corpus.tokens.bounds))[:, None]
        self._alphabet = np.append(np.arange(128), np.unique(self._codes[self._codes >= 128]))

    def word(self) -> np.ndarray:
        return self._hash(self._ranges, str)

    def lower(self) -> np.ndarray:
        return self._hash(self._ranges, str.lower)

    def text(self) -> np.ndarray:
        """A key for each unit."""
        return self._hash(np.column_stack([self._starts[:-1], self._starts[1:]]), str)

    def document(self) -> np.ndarray:
        """One key for a document, from its texts in any order: ids recur in other batches."""
        document, keys = self._corpus.document_numbers, np.zeros(len(self._corpus), np.uint64)
        np.add.at(keys, document, self.text())
        return keys[document].repeat(np.diff(self._corpus.tokens.bounds))

    def phrase(self, first: np.ndarray, stop: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A key for the words of each of these spans, in lower case, with its label."""
        ranges = np.column_stack([self._ranges[first, 0], self._ranges[stop - 1, 1]])
        return self._hash(ranges, str.lower) + (label.astype(np.uint64) << np.uint64(4))

    def initial(self) -> np.ndarray:
        """Whether the token starts with a capital, a digit or anything else."""
        ranges = self._ranges[:, :1] + np.array([0, 1])
        return self._hash(ranges, lambda first: "X" if first.isupper() else "x9"[first.isdigit()])

    def _hash(self, ranges: np.ndarray, fold: Callable[[str], str]) -> np.ndarray:
        table = np.zeros(self._alphabet[-1] + 1, np.int64)
        table[self._alphabet] = [ord(fold(chr(code))[0]) for code in self._alphabet.tolist()]
        return kernels.hash_tokens(self._codes, ranges, table)


def with_kinds(*columns: np.ndarray) -> np.ndarray:
    """Columns of keys side by side, each key's top bits naming its column."""
    marked = [
        keys >> np.uint64(4) | np.uint64(kind) << _KIND_SHIFT for kind, keys in enumerate(columns)
    ]
    return np.stack(marked, axis=1)


def kind_rows(vocabulary: np.ndarray) -> list[slice]:
    """The rows of each kind of feature in a sorted vocabulary."""
    cuts = [
        *vocabulary.searchsorted(np.arange(16, dtype=np.uint64) << _KIND_SHIFT),
        len(vocabulary),
    ]
    return [slice(low, high) for low, high in pairwise(cuts) if low < high]
