"""Which of a file's fields seem to hold spans, at any depth, and in which style."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

from crowdlab.core.errors import InputError
from crowdlab.io import limits
from crowdlab.io.fields import unpacked
from crowdlab.io.files.columns import MODEL_COLUMNS, ROLES, is_known, plain
from crowdlab.io.formats.inline import unmark
from crowdlab.io.formats.layout.cells import (
    SAMPLE,
    SMALL_SAMPLE,
    are_lists,
    are_numbers,
    are_quotes,
    is_number,
    is_sound,
    quotes_of,
)
from crowdlab.io.formats.layout.marks import positions, string, words_in
from crowdlab.io.formats.layout.plan import Layout, Style
from crowdlab.io.formats.layout.rows import (
    EACH,
    Row,
    child,
    columns_of,
    is_named,
    is_response,
    is_within,
    last,
    opened,
    parent,
    spread,
)
from crowdlab.io.formats.model_answers import LISTS, find_quotes
from crowdlab.io.options import ReadOptions
from crowdlab.io.records import ANY_LABEL
from crowdlab.io.tokens import is_tag
from crowdlab.io.values import blank, whole

_TAG_NAMES = "nertags tags labels ner biotags iobtags nerlabels postags upos"
TAG_NAMES = _TAG_NAMES.split()
_REPLY_NAMES = "response output answer completion rawresponse rawoutput prediction annotated"
ANSWER_NAMES = (*LISTS, "ents", "label", "labels", "annotatedtext", *_REPLY_NAMES.split())
_WORD_NAMES = ("tokens", "words", "tokenizedtext", "token", "word", "sentence", "text")
_QUOTE_NAMES = ("entity", "entityname", "extractiontext", "phrase", "excerpt", "snippet", "term")
_POSITIONS = re.compile("span|position|index|indices|offset|rationale|highlight")
_NO_OFFSETS = re.compile("time|date|line|page|year|sec|frame")
_SPACED_TAGS = re.compile(r"(O )+[BIS]-|[BIS]-\S+ (O|[BIES]-)")
_SIGNS = re.compile(r"""[\[{]\s*["'\[{(]|</|\]|\w\)\s*$""", re.MULTILINE)  # of a reply
_ENDS = {"start": ("end", "stop"), "begin": ("end",), "from": ("to",), "first": ("last",)}
_DEPTH = 8


@dataclass(frozen=True)
class Search:
    """Each method yields a layout for each field, which has only the roles of its spans."""

    options: ReadOptions

    def in_level(self, rows: list[Row], level: str = "") -> list[Layout]:
        """Among the columns that the objects at `level` gave."""
        if level.count(".") > _DEPTH:
            return []
        if not level and self.has_ids_for_keys(rows):
            return self.in_column(spread(rows[:SAMPLE], ""), EACH)
        own = [each for each in columns_of(rows) if is_within(each, level) and each != level]
        if len(own) > limits.COLUMNS:  # so many are no fields, but keys of data that is unlike
            return []
        others = (each for each in own if last(each) not in ("fragments", "links"))
        deeper = [found for each in others for found in self.in_column(rows, each)]
        if not self._is_open(level):
            return deeper
        here = [*self._offsets(rows, own, level)]
        is_labelled = any(last(each) in ROLES["label"] for each in own)
        if here and (is_labelled or not any(each.style is Style.OFFSETS for each in deeper)):
            return here
        return deeper or [*self._quotes(rows, own, level)]

    def in_column(self, rows: list[Row], path: str) -> list[Layout]:
        rows = [*islice((row for row in rows if not blank(row.cells.get(path))), 20 * SAMPLE)]
        full = [*islice((row for row in rows if row.cells[path] not in ([], "[]", {})), SAMPLE)]
        cells = [unpacked(row.cells[path]) for row in full]
        is_open = self._is_open(path)
        if not full:
            is_expected = self._is_asked(path) or (is_open and last(path) in ANSWER_NAMES)
            return [Layout(Style.REPLY, (path,))] * bool(rows and is_expected)
        if is_open and (found := self._tags(full, path) or self._positions(cells, path)):
            return [found]
        deeper = self._under(full, cells, path)
        is_plain = all(isinstance(cell, list | dict | tuple) for cell in cells)
        has_offsets = any(each.style not in (Style.REPLY, Style.QUOTES) for each in deeper)
        has_more = (
            any(each.column.endswith(EACH) and self._are_labelled(full, each) for each in deeper)
            or any(map(_names_people, cells))
            or any(each.style is Style.QUOTES and _has_unusual_quotes(each) for each in deeper)
            or any(map(self._asked, ("span", "label")))
        )
        if not is_open or (deeper and is_plain and (has_offsets or has_more)):
            return deeper
        often_breaks = deeper and not (is_plain or has_offsets or has_more)
        if often_breaks or self._is_reply(full, path):
            return [Layout(Style.REPLY, (path,))]
        return deeper or [Layout(Style.INLINE, (path,))] * self._is_marked(cells, path)

    def _under(self, rows: list[Row], cells: list[Any], path: str) -> list[Layout]:
        if not any(isinstance(cell, list | dict | tuple) for cell in cells):
            return []
        if any(map(is_response, cells)):
            return []
        if self._has_data_for_keys(cells, path):
            return self.in_column(spread(rows, path), child(path, EACH))
        items = opened(rows, path)
        return self.in_level(items[: 4 * SAMPLE], path)

    def has_ids_for_keys(self, rows: list[Row]) -> bool:
        return self._has_data_for_keys([row.cells for row in rows[:SAMPLE]], "")

    def _has_data_for_keys(self, cells: list[Any], path: str) -> bool:
        """Whether the keys are ids, people or labels: their values are alike, and no key is known.
        A list of lists of spans or of tags has numbers for keys."""
        given = [each for value in self.options.columns.values() for each in value.split("+")]
        if any(f"{each}.".startswith(f"{child(path, EACH)}.") for each in given):
            return True
        if all(isinstance(cell, list) for cell in cells):
            inner = [item for cell in cells for each in cell if type(each) is list for item in each]
            are_tags = len({*map(type, inner)}) == 1 and len(inner) > 4 * sum(map(len, cells))
            return bool(inner) and (are_tags or all(type(item) in (list, dict) for item in inner))
        entries = [pair for cell in cells if isinstance(cell, dict) for pair in cell.items()]
        keys = {str(key) for key, _ in entries}
        if len(keys) < 2 or any(is_known(key) or plain(key) in ANSWER_NAMES for key in keys):
            return False
        if any(key in each.split(".") for each in given for key in keys):
            return False
        shapes = [_shape(unpacked(value)) for _, value in entries if value]
        shared = set.intersection(*shapes) if shapes else set()
        return any(path or isinstance(each, str) for each in shared)  # a whole row holds records

    def _asked(self, role: str) -> list[str]:
        given = self.options.columns.get(role)
        return [given, *given.split("+")] if given else []

    def _is_asked(self, path: str) -> bool:
        return any(is_named(path, given) for given in self._asked("spans"))

    def _is_open(self, path: str) -> bool:
        """Whether the spans may be here: the user named this field, one above it, or none."""
        is_free = not self._asked("spans")
        return is_free or (bool(path) and (self._is_asked(path) or self._is_open(parent(path))))

    def named(self, role: str, columns: Iterable[str], names: Iterable[str] = ()) -> str | None:
        """The column that the user gave a role, or else the first that has a usual name for it."""
        if asked := self._asked(role):
            return next((each for each in columns if is_named(each, asked[0])), None)
        given = self.options.columns.values()
        free = [each for each in columns if not any(is_named(each, other) for other in given)]
        return next((c for n in (*ROLES[role], *names) for c in free if last(c) == n), None)

    def _offsets(self, rows: list[Row], own: list[str], level: str) -> Iterator[Layout]:
        pairs = self._edges(rows, own)
        quotes = {pair: self._stored_words(rows, own, pair, level) for pair in pairs}
        for start, role, end in [pair for pair in pairs if quotes[pair]] or pairs:
            roles = {"start": start, role: end}
            roles |= {"span": quote} if (quote := quotes[start, role, end]) else {}
            layout = Layout(Style.OFFSETS, (level,) * bool(level), roles)
            is_quoted = quote and not self._offsets_decide(rows, layout)
            yield replace(layout, style=Style.QUOTES) if is_quoted else layout

    def _edges(self, rows: list[Row], own: list[str]) -> list[tuple[str, str, str]]:
        """Each start, with the role and the column that end it."""
        start, end = self.named("start", own, ["offset"]), self.named("end", own)
        if (
            start
            and (length := self.named("length", own))
            and not (end and not self._asked("length"))
        ):
            return [(start, "length", length)]
        if start and end:
            return [(start, "end", end)]
        pairs = [
            (one, "end", other)
            for one in own
            for word, ends in _ENDS.items()
            if word in last(one)
            for other in own
            if last(other) in (last(one).replace(word, e) for e in ends)
            if not _NO_OFFSETS.search(last(one)) and are_numbers(rows, one)
            if one == (start or one) and not (start is None and self._asked("start"))
        ]
        return [pair for pair in pairs if "char" in last(pair[0])] or pairs

    def _stored_words(
        self, rows: list[Row], own: list[str], pair: tuple[str, str, str], level: str
    ) -> str | None:
        """The column with the words that the offsets cover."""
        start, _, end = pair
        if named := self._quote_column(rows, own, level):
            return named
        spans = [row.cells for row in rows[:SAMPLE] if is_number(row.cells.get(start))]
        spans = [cells for cells in spans if is_number(cells.get(end))]
        lengths = [whole(cells[end], "") - whole(cells[start], "") for cells in spans]
        if not any(whole(cells[start], "") for cells in spans):
            return None  # a whole text is as long as a span that covers it
        for column in (each for each in own if not are_numbers(rows, each)):
            sizes = [len(string(cells.get(column))) for cells in spans]
            is_word = last(column) in ("text", "word", "value") or len(set(lengths)) > 2
            as_long = sum(a == b for a, b in zip(sizes, lengths, strict=True))
            if is_word and as_long >= 0.8 * len(spans):
                return column
        return None

    def _quote_column(self, rows: list[Row], own: list[str], level: str) -> str | None:
        """By name. `text` is a span's own where the whole text is elsewhere."""
        if self._asked("span"):
            return self.named("span", own)
        label = self.named("label", own)
        others = [each for each in own if each != label]
        found = self.named("span", others, _QUOTE_NAMES if label else ())
        text = next((each for each in own if last(each) == "text"), None)
        if found or not text:
            return found
        if level:
            return text if are_quotes(rows, text) else None
        whole_text = self.named("text", [each for each in own if each != text])
        return text if whole_text and last(whole_text) != "context" else None

    def _offsets_decide(self, rows: list[Row], layout: Layout) -> bool:
        """Tools store a stale text beside right offsets, and models give right words wrong ones."""
        start, quote = layout.roles["start"], layout.roles["span"]
        quoted = [row for row in rows[:SAMPLE] if not blank(row.cells.get(quote))]
        if self.options.format == "quotes" or not all(
            is_number(r.cells.get(start)) for r in quoted
        ):
            return False
        columns = columns_of(quoted)
        by_models = not self.named("worker", columns) and any(
            last(c) in MODEL_COLUMNS for c in columns
        )
        if self.options.offsets or "token" in last(start) or not (layout.spans or by_models):
            return True
        unsound = sum(not is_sound(row, layout) for row in quoted)
        return unsound <= (0 if by_models else len(quoted) / 2) or bool(self.words(columns, quoted))

    def _quotes(self, rows: list[Row], own: list[str], level: str) -> Iterator[Layout]:
        """A row or an object for each quote. Within a list, its content may show the quote."""
        named = self._quote_column(rows, own, level)
        found = [each for each in own if level and are_quotes(rows, each)]
        if named and (not level or named in found or self._asked("span")):
            found = [named]
        elif not (last(level) in ANSWER_NAMES or self._is_asked(level)):
            found = []
        has_sign = self._asked("span") or self.named("label", own) or self.named("worker", own)
        for column in found[:1] if level or has_sign else ():
            hints = [each for each in own if "start" in last(each) and are_numbers(rows, each)]
            roles = {"span": column} | dict(zip(["start"], hints, strict=False))
            yield Layout(Style.QUOTES, (level,) * bool(level), roles)

    def words(self, columns: list[str], rows: list[Row]) -> str | None:
        """The column with a list of tokens."""
        if self._asked("token"):
            return self.named("token", columns)
        lists = [each for each in columns if _is_for_words(each) and are_lists(rows, each)]
        return self.named("token", lists, _WORD_NAMES) or next(iter(lists), None)

    def _tags(self, rows: list[Row], path: str) -> Layout | None:
        words = self.words([each for each in columns_of(rows[:9]) if each != path], rows)
        is_label = any(is_named(path, given) for given in self._asked("label"))
        is_expected = words and (last(path) in TAG_NAMES or self._is_asked(path) or is_label)
        is_spaced = any(_SPACED_TAGS.match(string(row.cells[path])) for row in rows[:9])
        if not (is_spaced or are_lists(rows, path, numbers=True)):
            return None
        if _is_for_words(path) or (words and self._asked("label") and not is_label):
            return None
        found = Layout(Style.TAGS, (path,), {"token": words} if words else {})
        with suppress(InputError):
            tags = [words_in(row.cells[path], path) for row in rows]
            marking = {tag for each in tags for tag in each} - {"O", "0"}
            sizes = [len(words_in(row.cells.get(words), "")) for row in rows] if words else []
            is_even = sum(len(t) == n for t, n in zip(tags, sizes, strict=False)) * 2 > len(rows)
            is_mask = marking == {"1"} and _POSITIONS.search(plain(path))
            is_bio = marking and all(len(tag) > 2 and is_tag(tag) for tag in marking)
            has_outside = any("O" in each for each in tags)
            is_tagged = is_even and (is_expected or is_mask or is_bio or has_outside)
            return found if is_tagged or (is_bio and (has_outside or is_expected)) else None
        return found if is_expected else None

    def _positions(self, cells: list[Any], path: str) -> Layout | None:
        with suppress(InputError):
            lists = [positions(cell) for cell in cells]
            steps = [b - a for each in lists for a, b in pairwise(each)]
            are_characters = steps.count(1) > 0.7 * len(steps) > 2 and any(e[0] > 1 for e in lists)
            if not (self._is_asked(path) or _POSITIONS.search(last(path)) or are_characters):
                return None
            are_pairs = all(len(each) == 2 for each in lists) and any(b - a > 1 for a, b in lists)
            if not are_pairs and (self._is_asked(path) or max(map(len, lists)) > 1):
                return Layout(Style.POSITIONS, (path,))
        return None

    def _is_reply(self, rows: list[Row], path: str) -> bool:
        if self._is_asked(path) and not self._is_marked([r.cells[path] for r in rows], path, rows):
            return True
        if any(is_response(unpacked(row.cells[path])) for row in rows[:SMALL_SAMPLE]):
            return True  # even if every one is a refusal
        is_expected = last(path) in ANSWER_NAMES
        cells = (str(row.cells[path]) for row in rows[:SMALL_SAMPLE])
        may_be = last(path) not in (*ROLES["text"], *_WORD_NAMES) and any(map(_SIGNS.search, cells))
        if not (is_expected or may_be):
            return False
        found = [quotes_of(row, path, is_expected) for row in rows[:SMALL_SAMPLE]]
        found = [
            marks for marks in found if is_expected or any(m.label != ANY_LABEL for m in marks)
        ]
        return sum(map(bool, found)) > (0 if is_expected else len(rows[:SMALL_SAMPLE]) / 4)

    def _are_labelled(self, rows: list[Row], layout: Layout) -> bool:
        """{"PER": ["Mirel"]} has labels for keys, and {"ana": [{...}]} has annotators."""
        rows = spread(rows[:SMALL_SAMPLE], layout.column.removesuffix(f".{EACH}"))
        marks = (mark for row in rows for mark in quotes_of(row, layout.column, True))
        return any(mark.label != ANY_LABEL for mark in marks)

    def _is_marked(self, cells: list[Any], path: str, rows: Iterable[Row] = ()) -> bool:
        """Whether a column is a text with marks, and no plain copy of it is in `rows`."""
        texts = [cell for cell in cells[:SMALL_SAMPLE] if isinstance(cell, str)]
        loose = self.options.format == "inline"
        marked = sum(bool(unmark(text, loose=loose).marks) for text in texts)
        has_copy = any(quotes_of(row, path, False) for row in islice(rows, SMALL_SAMPLE))
        return marked > (0 if loose or self._is_asked(path) else len(texts) / 5) and not has_copy


def _is_for_words(column: str) -> bool:
    return last(column) in _WORD_NAMES or last(column).endswith(("tokens", "toks", "words"))


def _has_unusual_quotes(layout: Layout) -> bool:
    """Whether a reader of replies would take the key of the quotes for their label, or miss
    their places."""
    key = layout.roles["span"].rpartition(".")[2]
    return "start" in layout.roles or not (
        key.isupper() or find_quotes([{key: "words", "label": "label"}])
    )


def _names_people(cell: Any) -> bool:
    items = cell if isinstance(cell, list) else [cell]
    keys = {plain(key) for item in items if isinstance(item, dict) for key in item}
    return not keys.isdisjoint((*ROLES["worker"], *MODEL_COLUMNS))


def _shape(value: Any) -> set[object]:
    """What two values share if they are of one kind."""
    if isinstance(value, list):
        return _shape(value[0]) if value and isinstance(value[0], dict) else {*map(type, value[:1])}
    return {*value} if isinstance(value, dict) else set()
