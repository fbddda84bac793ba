"""What the text models see of a token, as 64-bit keys that mean the same in every shard."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.text import Tokens, code_points, offsets, unit_of
from crowdlab.core.threads import unlocked_property
from crowdlab.inference import kernels

_KIND_SHIFT = np.uint64(60)
_SPELLED: WeakKeyDictionary[Tokens, "Spelling"] = WeakKeyDictionary()


class Keyed(NamedTuple):
    """Token t has the key `distinct[number[t]]`. Words recur, so work on `distinct` is cheap."""

    number: np.ndarray
    distinct: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray) -> "Keyed":
        number, examples = numbered(keys)
        return cls(number, keys[examples])

    @property
    def keys(self) -> np.ndarray:
        return self.distinct[self.number]

    def take(self, rows: np.ndarray) -> "Keyed":
        """The keys of these rows."""
        return Keyed(self.number.take(rows), self.distinct)


class Spelling:
    """Keys for each token of a corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._codes = code_points("".join(unit.text for unit in corpus))
        self._bounds, self._documents = corpus.tokens.bounds, corpus.document_numbers
        self._starts = offsets([len(unit.text) for unit in corpus])
        self._ranges = corpus.tokens.ranges
        self._alphabet = np.append(np.arange(128), np.unique(self._codes[self._codes >= 128]))

    @classmethod
    def of(cls, corpus: Corpus) -> "Spelling":
        """Worked out once for a corpus, and for those that differ from it only in their workers."""
        if corpus.tokens not in _SPELLED:
            _SPELLED[corpus.tokens] = cls(corpus)
        return _SPELLED[corpus.tokens]

    @unlocked_property
    def word(self) -> Keyed:
        starts = self._starts[:-1].repeat(2 * np.diff(self._bounds)).reshape(-1, 2)
        return Keyed.of(self._hash(np.add(starts, self._ranges, out=starts), str))

    @unlocked_property
    def lower(self) -> Keyed:
        return Keyed.of(self._hash(self._examples, str.lower)).take(self.word.number)

    @unlocked_property
    def initial(self) -> Keyed:
        """Whether the token starts with a capital, a digit or anything else."""
        ranges = self._examples[:, :1] + np.array([0, 1])
        kinds = self._hash(ranges, lambda first: "X" if first.isupper() else "x9"[first.isdigit()])
        return Keyed.of(kinds).take(self.word.number)

    @unlocked_property
    def shape(self) -> Keyed:
        """As `initial`, but with punctuation apart from letters."""
        ranges = self._examples[:, :1] + np.array([0, 1])
        kinds = self._hash(
            ranges, lambda c: "X" if c.isupper() else "x" if c.isalpha() else ".9"[c.isdigit()]
        )
        return Keyed.of(kinds).take(self.word.number)

    @unlocked_property
    def ending(self) -> Keyed:
        """The last three letters, in lower case."""
        ranges = self._examples.clip(min=self._examples[:, 1:] - 3)
        return Keyed.of(self._hash(ranges, str.lower)).take(self.word.number)

    @unlocked_property
    def before(self) -> Keyed:
        """The token before, in lower case; the key 0 at the start of a unit."""
        number = np.roll(self.lower.number, 1)
        number[self._bounds[self._bounds < len(number)]] = len(self.lower.distinct)
        return _occurring(number, np.append(self.lower.distinct, np.uint64(0)))

    @unlocked_property
    def text(self) -> np.ndarray:
        """A key for each unit."""
        return self._hash(np.column_stack([self._starts[:-1], self._starts[1:]]), str)

    @unlocked_property
    def document(self) -> Keyed:
        """One key for a document, from its texts in any order: ids recur in other batches."""
        keys = np.zeros(len(self._documents), np.uint64)
        np.add.at(keys, self._documents, self.text)
        return _occurring(self._documents.repeat(np.diff(self._bounds)), keys)

    def phrase(self, first: np.ndarray, stop: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A key for the words of each of these spans, in lower case, with its label."""
        ranges = self._covered(first, stop - 1)
        return self._hash(ranges, str.lower) + (label.astype(np.uint64) << np.uint64(4))

    @unlocked_property
    def _examples(self) -> np.ndarray:
        """The range of one mention of each distinct word."""
        rows = np.empty(len(self.word.distinct), np.int64)
        rows[self.word.number] = np.arange(len(self._ranges))
        return self._covered(rows, rows)

    def _covered(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The ranges, in the joined texts, from each first token to the last."""
        starts = self._starts[unit_of(first, self._bounds)]
        return np.column_stack([starts + self._ranges[first, 0], starts + self._ranges[last, 1]])

    def _hash(self, ranges: np.ndarray, fold: Callable[[str], str]) -> np.ndarray:
        table = np.zeros(self._alphabet[-1] + 1, np.int64)
        table[self._alphabet] = [ord(fold(chr(code))[0]) for code in self._alphabet.tolist()]
        hashes = np.empty(len(ranges), np.uint64)
        kernels.hash_tokens(self._codes, ranges, table, hashes)
        return hashes


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number, in the order of first occurrence, and each number's first row."""
    slots = np.zeros(2 << len(keys).bit_length(), np.uint32)
    number, examples = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
    return number, examples[: kernels.number_keys(keys, slots, number, examples)]


def _occurring(number: np.ndarray, keys: np.ndarray) -> Keyed:
    occurs = np.bincount(number, minlength=len(keys)) > 0
    return Keyed((occurs.cumsum(dtype=np.uint32) - np.uint32(1)).take(number), keys[occurs])


def of_kind(column: Keyed, kind: int) -> Keyed:
    return Keyed(column.number, column.distinct >> np.uint64(4) | np.uint64(kind) << _KIND_SHIFT)


def side_by_side(*columns: Keyed) -> Keyed:
    """With a number for each token and column. Each key's top bits name its column."""
    shifts = offsets([len(column.distinct) for column in columns]).astype(np.uint32)
    numbers = [column.number + shift for column, shift in zip(columns, shifts, strict=False)]
    marked = [of_kind(column, kind).distinct for kind, column in enumerate(columns)]
    return Keyed(np.stack(numbers, axis=1), np.concatenate(marked))


def kind_rows(vocabulary: np.ndarray) -> list[slice]:
    """The rows of each kind of feature in a sorted vocabulary."""
    cuts = [
        *vocabulary.searchsorted(np.arange(16, dtype=np.uint64) << _KIND_SHIFT),
        len(vocabulary),
    ]
    return [slice(low, high) for low, high in pairwise(cuts) if low < high]
