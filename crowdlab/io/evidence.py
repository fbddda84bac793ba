"""Whether offsets fit a text: the evidence for choosing a text field and a way of counting."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any
from unicodedata import combining

from crowdlab.core.errors import InputError
from crowdlab.core.records import Range
from crowdlab.core.text import tokenize, trim
from crowdlab.io.intake.columns import ROLES, Columns, plain
from crowdlab.io.job import Job, is_location
from crowdlab.io.raw import Mark

_SAMPLE = 500


def squeeze(text: str) -> str:
    return "".join(text.split())


def in_range(text: str, ranges: Sequence[Range]) -> bool:
    return all(0 <= start <= end <= len(text) for start, end in ranges)


def fits(text: str, ranges: Sequence[Range], quote: str | None) -> bool:
    """Whether the ranges cover the quote, or, without one, whole words."""
    if not in_range(text, ranges):
        return False
    if quote:
        covered = " ".join(text[start:end] for start, end in ranges)
        return covered == quote or squeeze(covered) in (
            squeeze(quote),
            squeeze(quote.replace("\\n", "")),  # Label Studio spells a line break out
        )
    trimmed = [trim(text, *each) for each in ranges]
    return all(a < b and not _in_word(text, a) and not _in_word(text, b) for a, b in trimmed)


def text_field(
    cases: Sequence[tuple[Mapping[str, Any], Sequence[Mark]]], job: Job, hint: str | None = None
) -> str:
    """The field that holds the text, given each record's fields and marks."""
    columns = Columns((key for fields, _ in cases for key in fields), job.options.columns)
    if chosen := columns.chosen("text"):
        return chosen[0]
    marked = [*islice(((fields, mark) for fields, marks in cases for mark in marks), _SAMPLE)]
    rows = [fields for fields, _ in (marked or cases[:_SAMPLE])]
    texts = {
        key: [value if isinstance(value := fields.get(key), str) else "" for fields in rows]
        for key in columns.names
    }
    texts = {key: values for key, values in texts.items() if any(values)}
    if not texts:
        raise InputError("no column or field holds the text. Name it: --columns text=NAME.")

    winners = _likeliest(texts, [mark for _, mark in marked], hint)
    if len({tuple(texts[key]) for key in winners}) > 1:
        raise InputError(
            f"the spans fit {' and '.join(map(repr, winners))} equally well. "
            "Name the one that was annotated: --columns text=NAME."
        )
    if len(texts) > 1 and plain(winners[0]) != "text":
        job.report.note("assumed", "field that holds the text (--columns text=)", repr(winners[0]))
    return winners[0]


def _likeliest(texts: dict[str, list[str]], marks: list[Mark], hint: str | None) -> list[str]:
    """Of the fields long enough for the marks, one with a usual name, unless another fits clearly
    better: by one stored text, or by three spans' word boundaries."""
    room, fit = Counter[str](), Counter[str]()
    for key, values in texts.items():
        for text, mark in zip(values, marks, strict=False):
            room[key] += is_location(text) or mark.ranges[-1][1] <= len(text.encode())
            fit[key] += (is_location(text) or fits(text, mark.ranges, mark.quote)) * (
                3 if mark.quote else 1
            )
    long = [key for key in texts if room[key] >= 0.9 * max(room.values(), default=0)]
    best = max(fit[key] for key in long)
    usual = [key for key in long if key == hint]
    usual += [key for word in ROLES["text"] for key in long if plain(key).endswith(word)]
    if named := next((key for key in usual if fit[key] > best - 3), None):
        return [named]
    if best == 0:
        return [max(long, key=lambda key: sum(map(len, texts[key])))]
    return [key for key in long if fit[key] >= 0.8 * best]


def _in_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and _one_token(text[at - 1 : at + 1])


@lru_cache(maxsize=2**16)
def _one_token(pair: str) -> bool:
    """By the tokeniser's rule, under which a script without spaces has no inside of a word."""
    return tokenize(pair).tolist() == [[0, 2]] or (bool(combining(pair[0])) and pair[1].isalpha())
