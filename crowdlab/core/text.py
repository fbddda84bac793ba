"""Tokens and sentences as code-point ranges of the unchanged text, in any script."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import regex

from crowdlab.core.threads import unlocked_property

# Scripts written without spaces get a token a character, so that a span can end anywhere.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_TOKEN = regex.compile(
    rf"""
      \d+(?:[.,]\d+)*(?!\p{{M}})                 # 2.5 and 1,200; "5mg" is two tokens
    | [\p{{L}}--[{UNSPACED}]] [[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d\xad]--[{UNSPACED}]]*
    | (?=\S)\X                                   # any other character as a reader sees it
    """,
    regex.VERBOSE | regex.VERSION1,
)
_COMBINING, _SPACE, _DIGIT, _LETTER, _NUMERAL, _POINT = range(1, 7)
_KINDS = regex.compile(
    rf"""
      ([\p{{M}}\xad[\d&&[{UNSPACED}]][^\p{{GCB=XX}}\p{{GCB=CN}}\p{{GCB=LV}}\p{{GCB=LVT}}\r\n]])
    | (\s) | (\d) | ([\p{{L}}--[{UNSPACED}]]) | ([\p{{N}}--[{UNSPACED}]]) | ([.,]) | (.)
    """,
    regex.VERBOSE | regex.VERSION1,
)
_SENTENCE_END = regex.compile(
    r"""
      (?:[.!?…]+) [\p{Pe}\p{Pf}"']* (?=\s+[^\s\p{Ll}])
    | (?![.!?])\p{Sentence_Terminal}+ [\p{Pe}\p{Pf}]*
    | [!?]+ (?=\p{Han})
    | \n (?!\p{Ll})                              # a lower-case start marks a wrapped line
    """,
    regex.VERBOSE,
)
_ABBREVIATION = regex.compile(
    r"(?<=(?:^|[\s(\[])(?:\p{Lu}|(?:\p{L}\.)+\p{L}|[Vv]s|al|cf|ca|approx|[Ff]igs?|[Rr]ef|No|"
    r"Dr|Mrs?|Ms|Prof|St)|(?:^|\n)\s*\d{1,2})\."
)


def tokenize(text: str) -> np.ndarray:
    """The (n, 2) ranges of the words, numbers and other characters of `text`."""
    edges = chain.from_iterable(map(regex.Match.span, _TOKEN.finditer(text)))
    return np.fromiter(edges, np.int32).reshape(-1, 2)


def tokenize_all(texts: Sequence[str]) -> list[np.ndarray]:
    """`tokenize` for each text, ten times as fast. The pattern above is the definition: it takes
    any text in which several code points may be one character, and arrays do the others."""
    kind, starts = classify(texts, _KINDS)

    # Digits belong to the word of an earlier letter, and a point between two others joins them.
    word, digit = kind == _LETTER, kind == _DIGIT
    numerals = np.flatnonzero(digit | (kind == _NUMERAL))
    opens = np.diff(numerals, prepend=-2) > 1
    word[numerals] = word[numerals[opens] - 1][opens.cumsum() - 1]
    number = digit & ~word
    number[1:-1] |= (kind[1:-1] == _POINT) & number[:-2] & digit[2:]
    joined = np.append(word[:-1] & word[1:] | number[:-1] & number[1:], False)
    found = Tokens.of_runs(kind != _SPACE, joined, starts)
    tokens = [found.ranges[low:high] for low, high in pairwise(found.bounds.tolist())]
    for index in distinct(starts.searchsorted(np.flatnonzero(kind == _COMBINING), "right") - 1):
        tokens[index] = tokenize(texts[index])
    return tokens


def classify(texts: Sequence[str], kinds: "regex.Pattern[str]") -> tuple[np.ndarray, np.ndarray]:
    """The number of the group of `kinds` that each character matches, with a space after each
    text; and where each text starts among them."""
    codes, starts = code_points(" ".join([*texts, ""])), offsets([len(text) + 1 for text in texts])
    table = np.zeros(codes.max(initial=127) + 1, np.uint8)
    alphabet = [*range(128), *distinct(codes[codes >= 128]).tolist()]
    table[alphabet] = [kinds.match(chr(code)).lastindex for code in alphabet]
    return table[codes], starts


def split_sentences(text: str) -> list[tuple[int, int]]:
    """The ranges of the sentences of `text`, without white space at their edges.

    The language is unknown here, and decisions are stored by passage, so the cuts must not change
    with a library's version. On the sentence ends of CoNLL-2003, Estonian and Hebrew news this
    scores an F1 of 99; sentencex scored 91 to 96, and pysbd 92 at a hundredth of the speed. On two
    smaller English corpora sentencex was ahead, by 1 and 2 points.
    """
    cuts = [
        end.end()
        for end in _SENTENCE_END.finditer(text)
        if not _ABBREVIATION.match(text, end.start())
    ]
    ranges = (trim(text, *pair) for pair in zip([0, *cuts], [*cuts, len(text)], strict=True))
    return [(start, end) for start, end in ranges if start < end]


def merge(text: str, ranges: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Ranges in order and trimmed; those that overlap or have only white space between are one."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(trim(text, *each) for each in ranges):
        if start == end:
            continue
        if merged and not text[merged[-1][1] : start].strip():
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return tuple(merged)


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """The range without white space at its edges; empty if it holds nothing else."""
    piece = text[start:end]
    kept = len(piece.strip())
    if kept < len(piece):
        start += len(piece) - len(piece.lstrip())
    return start, start + kept


class Utf16:
    """Converts one text's offsets between code points and the UTF-16 units of Java and browsers."""

    def __init__(self, text: str) -> None:
        self._astral = np.flatnonzero(code_points(text) > 0xFFFF)
        self._astral_units = self._astral + np.arange(len(self._astral))

    def to_units(self, offset: int) -> int:
        return offset + int(self._astral.searchsorted(offset))

    def to_points(self, offset: int) -> int:
        """An offset between the halves of a character goes to that character's start."""
        return offset - int(self._astral_units.searchsorted(offset))


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of some ragged rows starts in a flat array, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def ragged(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The indices `start`, `start + 1`, ... of each range, end to end."""
    bounds = offsets(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def unit_of(token: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return bounds.searchsorted(token, "right") - 1


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes whole numbers and is ten times slower than a sort for ours."""
    numbers = np.sort(numbers)
    return numbers[np.append(True, numbers[1:] != numbers[:-1])[: len(numbers)]]


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of many texts in one flat array. `tokens[i]` is text i's (n, 2) ranges."""

    ranges: np.ndarray
    bounds: np.ndarray  # text i has the rows bounds[i]:bounds[i + 1]

    @classmethod
    def join(cls, parts: Sequence[np.ndarray]) -> "Tokens":
        ranges = np.concatenate([np.empty((0, 2), np.int32), *parts], dtype=np.int32)
        return cls(ranges, offsets([len(part) for part in parts]))

    @classmethod
    def of_runs(cls, solid: np.ndarray, joined: np.ndarray, starts: np.ndarray) -> "Tokens":
        """From whether each character of `classify` is in a token, and in one with the next."""
        first, last = np.flatnonzero(solid & ~np.roll(joined, 1)), np.flatnonzero(solid & ~joined)
        bounds = first.searchsorted(starts)
        shift = starts[:-1].repeat(np.diff(bounds))
        edges = first - shift, last + 1 - shift
        return cls(np.stack(edges, axis=1, dtype=np.int32, casting="unsafe"), bounds)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.ranges[self.rows(index)]

    def take(self, indexes: Sequence[int]) -> "Tokens":
        chosen = np.asarray(indexes, np.int64)
        lengths = self.bounds[chosen + 1] - self.bounds[chosen]
        return Tokens(self.ranges[ragged(self.bounds[chosen], lengths)], offsets(lengths))

    def rows(self, index: int) -> slice:
        """Where text `index` lies in any array that has a row for each token."""
        return slice(self.bounds[index], self.bounds[index + 1])

    def touched(
        self, index: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For ranges in the texts `index`, the rows first:stop of the tokens that each touches."""
        starts, ends = self._keys
        base = index.astype(np.int64) << 32
        return ends.searchsorted(base + start, "right"), starts.searchsorted(base + end)

    @unlocked_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        base = np.repeat(np.arange(len(self.bounds) - 1) << 32, np.diff(self.bounds))
        return base + self.ranges[:, 0], base + self.ranges[:, 1]
