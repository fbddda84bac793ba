"""Token ranges for sources that come tokenised, and for targets that must be."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from crowdlab.core.records import Judgment, Unit
from crowdlab.core.text import offsets, tokenize


def spell(words: Sequence[str], text: object = None) -> tuple[str, np.ndarray]:
    """A text and the words' ranges in it: `text` if the words spell it, else the words spaced."""
    if isinstance(text, str) and "".join(text.split()) == "".join("".join(words).split()):
        ranges, end = [], 0
        for word in words:
            if (start := text.find(word, end)) < 0:
                break
            ranges.append((start, end := start + len(word)))
        else:
            return text, as_tokens(ranges)
    bounds = offsets([len(word) + 1 for word in words])
    return " ".join(words), as_tokens(np.stack([bounds[:-1], bounds[1:] - 1], axis=1))


def as_tokens(ranges: Sequence[Sequence[int]] | np.ndarray) -> np.ndarray:
    return np.array(ranges, np.int32).reshape(-1, 2)


def usable_tokens(text: str, ranges: Iterable[tuple[int, int]]) -> np.ndarray | None:
    """A tool's tokens without the blank ones, if they are in order and cover all of the text."""
    kept, end = [], 0
    for start, stop in ranges:
        if not end <= start <= stop <= len(text) or text[end:start].strip():
            return None
        if text[start:stop].strip():
            kept.append((start, stop))
        end = stop
    return None if text[end:].strip() else as_tokens(kept)


def cut_tokens(tokens: np.ndarray, cuts: Iterable[int]) -> np.ndarray:
    """The tokens, split at each cut that falls inside one."""
    at = np.fromiter(set(cuts), np.int32)
    starts, ends = tokens.T
    at = at[starts.searchsorted(at) > ends.searchsorted(at, "right")]
    return np.sort(np.concatenate([tokens.ravel(), at, at])).reshape(-1, 2)


def span_edges(answers: Iterable[Judgment]) -> set[int]:
    return {at for each in answers for span in each.spans for part in span.ranges for at in part}


def tokens_for(unit: Unit, answer: Judgment) -> np.ndarray:
    """The unit's tokens, cut wherever a span starts or ends inside one."""
    tokens = tokenize(unit.text) if unit.tokens is None else unit.tokens
    return cut_tokens(tokens, span_edges([answer]))


def spaced_tokens(unit: Unit, answer: Judgment) -> list[tuple[int, int, bool]]:
    """Tokens as spaCy and Prodigy keep them: each says whether one space follows, and whatever
    else lies between words is a token too, so that together they spell the text."""
    starts, ends = ({part[side] for s in answer.spans for part in s.ranges} for side in (0, 1))
    edges = {0, len(unit.text), *starts, *ends, *tokens_for(unit, answer).ravel().tolist()}
    tokens: list[tuple[int, int, bool]] = []
    for start, end in pairwise(sorted(edges)):
        is_edge = start in starts or start + 1 in ends
        if tokens and not tokens[-1][2] and unit.text[start] == " " and not is_edge:
            tokens[-1] = (*tokens[-1][:2], True)
            start += 1
        if start < end:
            tokens.append((start, end, False))
    return tokens
