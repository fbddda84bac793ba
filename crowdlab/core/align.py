"""Finds the places of quoted words in a text, for annotators who give no offsets.

A quote's possible places are its occurrences: as whole words, else but for case, spacing and
quotation marks, else inside words, else with a slip or two. The order of the list then chooses
among them, as far as the list is in the order of the text.

>>> quotes = [Quote("noon"), Quote("ASPIRIN"), Quote("heparin")]
>>> for place in align("Give aspirin at noon and aspirin at night.", quotes):
...     print(*place)
16 20 exact
25 32 approximate
0 0 not in the text
"""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Levenshtein

from crowdlab.core.records import Range
from crowdlab.core.text import UNSPACED, trim

EXACT, APPROXIMATE, AMBIGUOUS, ABSENT = FITS = (
    "exact",
    "approximate",
    "ambiguous",
    "not in the text",
)

_LIKENESS = 90  # of 100: "asprin" is "aspirin", but "hypotension" is not "hypertension"
_LIKENESS_IN_PLACE = 70  # less is needed where the words around it fix the place
_COPIED = 0.85  # the share of a text that a copy of it keeps
_REMARK = 200  # characters, such as a model's words before its copy
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_INSIDE_NUMBER = regex.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_INSIDE_WORD = regex.compile(
    rf"(?<={_LETTER}\p{{M}}*){_LETTER}|\p{{M}}|{_INSIDE_NUMBER.pattern}", regex.VERSION1
)
_EDGE_MARKS = regex.compile(r"^[\p{P}\s`]+|[\p{P}\s`]+$")
_ELLIPSIS = regex.compile(r"\[?(?:\.\.\.|…+)\]?")
_NUMBER = regex.compile(r"\d+")
_WORD = regex.compile(r"\w+")
_KIND = regex.compile(r"\b(?:\p{Lu}|[IVX]+)\b")  # as in "hepatitis B" and "stage III"


class Quote(NamedTuple):
    """Words that an annotator gave. `start` is where they said these lie, which may be wrong."""

    words: str
    label: str = ""
    start: int | None = None


class Place(NamedTuple):
    """Where a quote lies, and which of the `FITS` it is. An absent quote has an empty range."""

    start: int
    end: int
    fit: str


def align(text: str, quotes: Sequence[Quote]) -> list[Place]:
    """The place of each quote of one answer. One that is listed twice gets two, if there are."""
    options = _options(_Text(text), quotes)
    earliest = _in_order(options)
    ordered = len(earliest) == sum(map(bool, options))
    # From the back: the last option of each quote that leaves room for those after it.
    latest, limit = {}, len(text)
    for number in reversed(earliest):
        latest[number] = bisect_right(options[number], limit, key=lambda each: each[1]) - 1
        limit = options[number][latest[number]][0]

    chosen: dict[int, Range] = {}
    doubtful, end = set(), 0
    for number in earliest:
        possible = options[number][bisect_left(options[number], (end, 0)) : latest[number] + 1]
        chosen[number] = _nearest(possible, quotes[number].start)
        end = chosen[number][1]
        if len(possible) > 1 or latest[number] != earliest[number]:
            doubtful.add(number)
    if not ordered:
        doubtful = _place_the_rest(quotes, options, chosen)

    def place(number: int) -> Place:
        if number not in chosen:
            return Place(0, 0, ABSENT)
        start, end = chosen[number]
        same = text[start:end] == quotes[number].words.strip()
        return Place(
            start, end, AMBIGUOUS if number in doubtful else EXACT if same else APPROXIMATE
        )

    return [place(number) for number in range(len(quotes))]


def align_copy(text: str, copy: str, ranges: Sequence[Range]) -> list[Place]:
    """The places in `text` of ranges that were marked in a `copy` of it, which may have drifted.

    Each range follows the differences between the two. Where that leads to other words, as when
    a sentence has moved, it is looked for as a quote.
    """
    source, target = _Text(copy), _Text(text)
    (ours, our_places), (theirs, their_places) = source.folded, target.folded
    counterpart = np.full(len(ours), -1)
    for step in Levenshtein.opcodes(ours, theirs, score_hint=len(ours) // 50):
        if step.tag in ("equal", "replace"):
            counterpart[step.src_start : step.src_end] = their_places[
                step.dest_start : step.dest_end
            ]
    places = []
    for start, end in ranges:
        words = copy[start:end].strip()
        there = counterpart[slice(*our_places.searchsorted((start, end)))]
        there = there[there >= 0].tolist()
        found = (
            target.closest(words, there[0], there[-1] + 1, _LIKENESS_IN_PLACE) if there else None
        )
        if found:
            places.append(Place(*found, EXACT if text[slice(*found)] == words else APPROXIMATE))
        else:
            places += align(text, [Quote(words, start=there[0] if there else start)])
    return places


def is_copy(text: str, copy: str) -> bool:
    """Whether `copy` has nearly all of `text`, and little else but a few words around it."""
    ours, theirs = fold(text), fold(copy)
    if len(theirs) > 1.2 * len(ours) + _REMARK:
        return False
    if len(theirs) > 1.2 * len(ours):
        return fuzz.partial_ratio(ours, theirs) >= _LIKENESS
    return LCSseq.similarity(ours, theirs) >= _COPIED * len(ours)


def other_mentions(text: str, ranges: Sequence[Range]) -> Iterator[tuple[int, Range]]:
    """Where the words of each range recur outside all the ranges, with that range's index."""
    searched, marked, seen = _Text(text), np.zeros(len(text), bool), set()
    for start, end in ranges:
        marked[start:end] = True
    for number in sorted(range(len(ranges)), key=lambda n: ranges[n][0] - ranges[n][1]):
        if (words := text[slice(*ranges[number])]) not in seen:
            seen.add(words)
            for start, end in searched.occurrences(words, 1):
                if not marked[start:end].any():
                    marked[start:end] = True
                    yield number, (start, end)


def fold(text: str) -> str:
    """The text without spacing, and with one form of each letter, quotation mark and dash."""
    return "".join(map(_fold_character, text))


@cache
def _fold_character(character: str) -> str:
    kind = unicodedata.category(character)
    if character.isspace() or kind == "Cf":
        return ""
    if kind in ("Pi", "Pf") or character in "\"'`´„‚＂＇「」『』":
        return "'"
    if kind == "Pd" or character == "−":
        return "-"
    return unicodedata.normalize("NFKD", character.casefold()).casefold().replace("。", ".")


class _Text:
    """A text that is searched for many quotes."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def folded(self) -> tuple[str, np.ndarray]:
        """The folded text, and where each of its characters came from."""
        pieces = list(map(_fold_character, self.text))
        return "".join(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))

    def occurrences(self, words: str, wanted: int) -> list[Range]:
        """The places of the words, by ever looser rules until there are as many as `wanted`."""
        literal = [(start, start + len(words)) for start in _find_all(self.text, words)]
        found = set(filter(self._is_whole, literal))
        if len(found) < wanted:
            found.update(self._folded_occurrences(words))
        if len(found) < wanted:  # "Iraq" in "Iraqi", or a name with its Hebrew or Korean affix
            found.update(filter(self._is_part, literal))
        return sorted(found or self._near_misses(words))

    def closest(self, words: str, start: int, end: int, least: float) -> Range | None:
        """The range, or the whole words near it, if like enough and naming the same thing."""
        wanted = fold(words)
        if fold(self.text[start:end]) == wanted and not regex.match(r"\p{M}", self.text[end:][:1]):
            return start, end
        starts, ends = self._edges_around(start), self._edges_around(end)
        ranges = [trim(self.text, low, high) for low in starts for high in ends if low < high]
        scored = [(fuzz.ratio(wanted, fold(self.text[slice(*each)])), each) for each in ranges]
        score, best = max(scored, default=(0, (0, 0)))
        return best if score >= least and _same_details(words, self.text[slice(*best)]) else None

    def _folded_occurrences(self, words: str) -> list[Range]:
        (text, origin), wanted = self.folded, fold(words)
        starts = np.fromiter(_find_all(text, wanted), np.int64)
        ranges = zip(
            origin[starts].tolist(), (origin[starts + len(wanted) - 1] + 1).tolist(), strict=True
        )
        return list(filter(self._is_whole, ranges))

    def _near_misses(self, words: str) -> list[Range]:
        """The words without marks around them, or with their middle left out, or with slips."""
        if (bare := _EDGE_MARKS.sub("", words)) != words:
            return self.occurrences(bare, 1) if bare else []
        head, *rest = (part.strip() for part in _ELLIPSIS.split(words))
        if rest:
            heads, tails = (self.occurrences(part, 1) for part in (head, rest[-1]))
            starts = {
                start: min((b for a, b in tails if a >= end), default=0) for start, end in heads
            }
            return [(start, end) for end, start in {e: s for s, e in starts.items() if e}.items()]
        text, origin = self.folded
        near = fuzz.partial_ratio_alignment(fold(words), text, score_cutoff=_LIKENESS - 10)
        if not near or near.dest_start == near.dest_end:
            return []
        start, end = int(origin[near.dest_start]), int(origin[near.dest_end - 1]) + 1
        found = self.closest(words, *self._widened(start, end), _LIKENESS)
        return self._folded_occurrences(self.text[slice(*found)]) if found else []

    def _widened(self, start: int, end: int) -> Range:
        while self._is_inside_word(start) and start:
            start -= 1
        while self._is_inside_word(end):
            end += 1
        return start, end

    def _edges_around(self, offset: int) -> list[int]:
        """The word edges within a short word's length."""
        near = range(max(0, offset - 6), min(len(self.text), offset + 6) + 1)
        return [each for each in near if not self._is_inside_word(each)]

    def _is_inside_word(self, offset: int) -> bool:
        return bool(_INSIDE_WORD.match(self.text, offset))

    def _is_whole(self, place: Range) -> bool:
        return not any(map(self._is_inside_word, place))

    def _is_part(self, place: Range) -> bool:
        """Whether it begins or ends with a word, and cuts no number: "5 mg" is not in "15 mg"."""
        cuts_number = any(_INSIDE_NUMBER.match(self.text, offset) for offset in place)
        return not (cuts_number or all(map(self._is_inside_word, place)))


def _same_details(ours: str, theirs: str) -> bool:
    """Another number, lone capital or Roman numeral names another thing, and is no slip."""

    def lacking(one: str, other: str) -> set[str]:
        return {*map(fold, _KIND.findall(one))} - {*map(fold, _WORD.findall(other))}

    same_numbers = _NUMBER.findall(fold(ours)) == _NUMBER.findall(fold(theirs))
    return same_numbers and not (lacking(ours, theirs) or lacking(theirs, ours))


def _find_all(text: str, words: str) -> Iterator[int]:
    start = text.find(words) if words else -1
    while start >= 0:
        yield start
        start = text.find(words, start + 1)


def _options(text: _Text, quotes: Sequence[Quote]) -> list[list[Range]]:
    """Each quote's possible places, in order. A right offset leaves only one."""
    wanted: Counter[str] = Counter()
    for (words, _), count in Counter((q.words.strip(), q.label) for q in quotes).items():
        wanted[words] = max(wanted[words], count)
    found = {words: text.occurrences(words, count) for words, count in wanted.items()}
    # "Quenby" does not mean the start of "Quenby Mills", if that is quoted too and it has a choice.
    claimed = np.zeros(len(text.text) + 1, np.int64)  # the longest sure quote at each character
    for words in sorted(found, key=len):
        for start, end in found[words] if len(found[words]) <= wanted[words] else ():
            claimed[start:end] = end - start
    for words, places in found.items():
        if len(places) > wanted[words]:
            free = [(a, b) for a, b in places if min(claimed[a], claimed[b - 1]) <= b - a]
            found[words] = free if len(free) >= wanted[words] else places

    def options(quote: Quote) -> list[Range]:
        start, words = quote.start, quote.words
        if (
            start is not None
            and start >= 0
            and words.strip()
            and text.text.startswith(words, start)
        ):
            return [trim(text.text, start, start + len(words))]
        return found[words.strip()]

    return [options(quote) for quote in quotes]


def _in_order(options: Sequence[Sequence[Range]]) -> dict[int, int]:
    """The most quotes that can lie in their listed order, each with its earliest such option.

    This is the longest increasing subsequence, as in Hunt and Szymanski (1977).
    """
    ends: list[int] = [0]  # for each length, the earliest end of a chain
    chains: list[tuple | None] = [None]  # and that chain, as (quote, option, the rest)
    for number, places in enumerate(options):
        gains, option = [], 0
        while option < len(places):
            start, end = places[option]
            length = bisect_right(ends, start)
            if length == len(ends) or end < ends[length]:
                gains.append((length, end, (number, option, chains[length - 1])))
            # Later options before the next chain's end would extend this same chain, but worse.
            option = bisect_left(places, (ends[length], 0)) if length < len(ends) else len(places)
        for length, end, gained in gains:
            ends[length : length + 1], chains[length : length + 1] = [end], [gained]
    steps, chain = [], chains[-1]
    while chain:
        number, option, chain = chain
        steps.append((number, option))
    return dict(reversed(steps))


def _place_the_rest(
    quotes: Sequence[Quote], options: Sequence[Sequence[Range]], chosen: dict[int, Range]
) -> set[int]:
    """Give the quotes that are out of order a free place, and return all that had a choice."""
    taken = set(chosen.values())
    for number, places in enumerate(options):
        if places and number not in chosen:
            free = [each for each in places if each not in taken]
            chosen[number] = _nearest(free or places, quotes[number].start)
            taken.add(chosen[number])
    listed = Counter((quote.words.strip(), quote.label) for quote in quotes)
    return {n for n in chosen if len(options[n]) > listed[quotes[n].words.strip(), quotes[n].label]}


def _nearest(places: Sequence[Range], start: int | None) -> Range:
    return places[0] if start is None else min(places, key=lambda each: abs(each[0] - start))
