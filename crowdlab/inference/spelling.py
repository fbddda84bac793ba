"""What the text models see of a token, as 64-bit keys that mean the same in every shard."""

from collections.abc import Callable

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.text import code_points, offsets
from crowdlab.inference import kernels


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

    def document(self) -> np.ndarray:
        """One key for all of a document, from its first unit's text: ids recur in other batches."""
        passages, bounds = self._corpus.passages(), self._corpus.tokens.bounds
        openers = passages.searchsorted(passages)
        keys = self._hash(np.column_stack([self._starts[:-1], self._starts[1:]]), str)
        return keys[openers].repeat(np.diff(bounds))

    def initial(self) -> np.ndarray:
        """Whether the token starts with a capital, a digit or anything else."""
        ranges = self._ranges[:, :1] + np.array([0, 1])
        return self._hash(ranges, lambda first: "X" if first.isupper() else "x9"[first.isdigit()])

    def _hash(self, ranges: np.ndarray, fold: Callable[[str], str]) -> np.ndarray:
        table = np.zeros(self._alphabet[-1] + 1, np.int64)
        table[self._alphabet] = [ord(fold(chr(code))[0]) for code in self._alphabet.tolist()]
        return kernels.hash_tokens(self._codes, ranges, table)
