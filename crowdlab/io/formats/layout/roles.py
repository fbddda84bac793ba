"""Once the spans' field is chosen, the other roles of a proposed layout: text, worker and id."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from rapidfuzz import fuzz, process

from crowdlab.core.errors import InputError
from crowdlab.io.counting import COUNTINGS, TOKEN_COUNTINGS, fits, squeeze
from crowdlab.io.files.columns import MODEL_COLUMNS, QUESTIONS, ROLES, TIMES, VERSIONS
from crowdlab.io.formats.layout.advice import Unclear
from crowdlab.io.formats.layout.cells import SAMPLE, SMALL_SAMPLE, quotes_of
from crowdlab.io.formats.layout.marks import marks_in, string, text_file, words_in
from crowdlab.io.formats.layout.plan import Layout, Style, as_flags
from crowdlab.io.formats.layout.rows import (
    EACH,
    ITEM,
    KEY,
    PERSON,
    Row,
    child,
    is_named,
    is_within,
    last,
    parent,
)
from crowdlab.io.formats.layout.search import Search
from crowdlab.io.load import Load, text_field
from crowdlab.io.records import Mark
from crowdlab.io.values import at

_MORE_TEXTS = ("input", "inputtext", "source", "original", "originaltext", "document", "note")
_MORE_LABELS = re.compile("entitygroup|annotation|kind|.*(type|label|class|category)")
_AUTHORS = ("user", "userid", "username", "useremail", "contributor", "createdby")
_PERSONAL = ("name", "username", "email", "id", *ROLES["worker"])
_ALIKE = 70  # of 100, for a text and a model's pieces of it, which have signs of their own


@dataclass
class Roles:
    """Finds the other roles, once the spans are found."""

    table: list[Row]
    columns: list[str]
    layout: Layout
    search: Search
    load: Load

    def complete(self) -> Layout:
        style, options = self.layout.style, self.load.options
        self._take_named()
        self._take("token", self.search.words(self._free(), self.table) if style else None)
        in_span = self._in_span()
        if style and style.is_by_span:
            self._take("label", self.search.named("label", in_span) or self._unusual_label())
            for role in ("confidence", "fragments", "links"):
                self._take(role, self.search.named(role, in_span))
        self._take("text", self._text())
        outer = [each for each in self._free() if self._is_about_text(each)]
        self._take("id", self.search.named("id", outer, ["customid"]) or self._id_key())
        self._take("doc", self.search.named("doc", outer))
        if style and style.is_by_span:
            self._take("label", self._outer_label())
        self._take("worker", self._worker() if options.format != "text" else None)
        for role in ("status", "submission", "round", "trust", "seconds") if style else ():
            self._take(role, self.search.named(role, self._on_way()))
        self._take("time", style and next((c for c in self._on_way() if last(c) in TIMES), None))
        self._check()
        return replace(self.layout, counting=self._counting())

    def _take_named(self) -> None:
        """The user's own roles, each of which must have a field and mean something."""
        layout = self.layout
        for role, given in self.load.options.columns.items():
            is_tags = layout.style is Style.TAGS and role == "label"
            if role in ("spans", "records", *layout.roles) or is_tags:
                continue
            order = self._free()[:: 1 if role in ("text", "id", "doc") else -1]
            if role == "item":
                is_found = all(any(is_named(c, each) for c in order) for each in given.split("+"))
            else:
                is_found = self._take(role, self.search.named(role, order))
            if not is_found:
                raise Unclear(f"there is no field {given!r} for --columns {role}.")
            is_unused = (
                role in ("start", "end", "length", "span") and layout.style is not Style.QUOTES
            )
            if is_unused or (layout.style is Style.INLINE and role == "label"):
                raise Unclear(f"no spans are written with {given!r} as their {role}.")
        if layout.style is Style.INLINE:
            layout.roles.pop("text", None)

    def _take(self, role: str, column: str | None) -> bool:
        if column:
            self.layout.roles.setdefault(role, column)
        return bool(column)

    def _free(self) -> list[str]:
        """The columns without a role, the outermost first."""
        taken = {self.layout.column, *self.layout.passed, *self.layout.roles.values()}
        free = (each for each in self.columns if each not in taken)
        return sorted(free, key=lambda column: column.count("."))

    def _on_way(self) -> list[str]:
        """The free columns of the objects that hold the spans, the innermost first."""
        return [each for each in self._free()[::-1] if is_within(self.layout.column, parent(each))]

    def _in_span(self) -> list[str]:
        return [each for each in self._free() if is_within(each, self.layout.column)]

    def _is_about_text(self, column: str) -> bool:
        """Whether a column lies beside the text or above it, and not in a span or a profile."""
        text = self.layout.roles.get("text") or self.layout.roles.get("token") or ""
        return is_within(text, parent(column)) and not column.endswith((KEY, ITEM))

    def _values(self, column: str) -> list[str]:
        return [string(row.cells.get(column)) for row in self.table]

    def _text(self) -> str | None:
        layout, load = self.layout, self.load
        if layout.style is Style.INLINE or "text" in layout.roles:
            return None
        context = load.options.context or ""
        free = [each for each in self._free() if not (context and is_named(each, context))]
        outside = [each for each in free if not (layout.spans and is_within(each, layout.column))]
        free = free if self.search.named("text", free) and not self._has_prose(outside) else outside
        named = self.search.named("text", free, _MORE_TEXTS)
        if layout.style is Style.TAGS or "token" in layout.roles:
            spelled = self._spelled(free, named)
            if spelled or layout.style is not Style.OFFSETS or self._lies_on_tokens():
                return spelled
        files = [c for c in free if any(text_file(cell, load) for cell in self._first(c))]
        if not (self.search.named("text", free) or (layout.style and self._has_prose(free))):
            return next(iter(files), None) if layout.style else None
        cases = marked_rows(self.table, layout) or [(row, []) for row in self.table[:SAMPLE]]
        fields = [({each: string(r.cells.get(each)) for each in free}, own) for r, own in cases]
        fields = [case for case in fields if any(case[0].values())]
        if not fields:
            return named
        # A remark is far too short for the offsets. Then the text is in another file.
        longest = [(max(map(len, cells.values())), own[0]) for cells, own in fields if own]
        is_short = sum(m.ranges[0][1] > 2 * size for size, m in longest) * 2 > len(longest)
        if is_short and (files or not named):
            return next(iter(files), None)
        return text_field(fields, load, named)

    def _spelled(self, columns: list[str], named: str | None) -> str | None:
        """The text that the tokens spell, or else one that is plainly called so."""
        cells = self.table[0].cells
        with suppress(InputError):
            words = squeeze("".join(words_in(cells.get(self.layout.roles.get("token", "")), "")))
            texts = {column: squeeze(string(cells.get(column))) for column in columns}
            least = _ALIKE if self.layout.style is Style.OFFSETS else 100
            if words and (
                best := process.extractOne(words, texts, scorer=fuzz.ratio, score_cutoff=least)
            ):
                return best[2]
        is_plain = named and (
            last(named) in ("text", "sentence") or "token" not in self.layout.roles
        )
        return named if is_plain else None

    def _lies_on_tokens(self) -> bool:
        """Offsets do not, where the tokens are a model's pieces of a text in another field."""
        path, fitting = self.layout.roles["token"], []
        for row, marks in marked_rows(self.table, self.layout):
            text = " ".join(words_in(row.cells.get(path) or [], path))
            fitting += [fits(text, mark.ranges, mark.quote) for mark in marks]
        return sum(fitting) >= 0.8 * len(fitting) or bool(self._counting())

    def _first(self, column: str) -> list[str]:
        return [string(row.cells.get(column)) for row in self.table[:SAMPLE]]

    def _has_prose(self, columns: list[str]) -> bool:
        return any(" " in cell.strip() for column in columns for cell in self._first(column))

    def _subjects(self) -> list[Hashable]:
        """What each row is about, to tell whether texts recur."""
        columns = [*filter(None, map(self.layout.roles.get, ("text", "token", "id", "doc")))]
        return [str(next(filter(None, map(row.cells.get, columns)), "")) for row in self.table]

    def _varies(self, column: str) -> bool:
        """Whether a tenth of the texts come with several of a column's values."""
        seen: dict[Hashable, set[str]] = defaultdict(set)
        for subject, value in zip(self._subjects(), self._values(column), strict=True):
            seen[subject].update([value] if value else ())
        return sum(len(values) > 1 for values in seen.values()) * 10 >= len(seen)

    def _keys_of_data(self) -> list[str]:
        melted = child(self.layout.column, KEY) if len(self.layout.spans) > 1 else ""
        return [c for c in self._free() if c.endswith(f"{EACH}.{KEY}") or c == melted]

    def _id_key(self) -> str | None:
        text = self.layout.roles.get("text", "")
        keys = [each for each in self._keys_of_data() if parent(each) == parent(text)]
        pairs = {*zip(self._values(keys[0]), self._subjects(), strict=True)} if keys else set()
        is_id = len(pairs) == len(dict(pairs)) == len({*self._subjects()})
        return keys[0] if keys and is_id else None

    def _unusual_label(self) -> str | None:
        """A name that could be a remark's too counts if its values are short."""
        named = (c for c in self._in_span() if _MORE_LABELS.fullmatch(last(c)))
        cells = {c: [str(row.cells.get(c)) for row in self.table[:SAMPLE]] for c in named}
        return next((c for c in cells if max(cell.count(" ") for cell in cells[c]) < 5), None)

    def _outer_label(self) -> str | None:
        """A span without a label may have that of its group, or of the key that it is under."""
        layout = self.layout
        if "label" in layout.roles or not layout.spans:
            return None
        group = [c for c in self._free()[::-1] if not self._is_about_text(c) or self._varies(c)]
        around = parent(layout.column)
        named = self.search.named("label", [c for c in group if is_within(c, around)])
        key = child(layout.column, KEY)
        if named or key not in self._keys_of_data():
            return named
        is_label = last(around) in ("entities", "labels", "label", "ents")
        is_label |= "worker" in layout.roles or all(v.isupper() for v in self._values(key) if v)
        return key if is_label else None

    def _worker(self) -> str | None:
        layout = self.layout
        if "worker" in layout.roles:
            return None
        free = self._free()[::-1]
        on_way = self._on_way()
        within = [c for c in free if parent(c) in ("meta", "metadata")]
        people = [c for c in free if last(parent(c)).removesuffix("s") in ROLES["worker"]]
        named = [c for name in ROLES["worker"] for c in on_way if last(c) == name]
        named += [c for c in within if last(c) in ROLES["worker"] and last(c) not in _AUTHORS]
        named += [c for name in _PERSONAL for c in people if last(c) == name]
        if layout.style in (Style.REPLY, Style.QUOTES, Style.INLINE):
            named += [c for c in on_way if last(c) in MODEL_COLUMNS]
        for column in named:
            is_author = last(column) in _AUTHORS or last(parent(column)) in _AUTHORS
            if not is_author or self._varies(column) or self._is_annotator(column):
                return column
        alike = [c for c in on_way if PERSON.search(last(c)) and self._is_one_of_few(c)]
        varying = [c for c in (*self._keys_of_data()[::-1], *alike) if self._varies(c)]
        is_melted = len(layout.spans) > 1 and child(layout.column, KEY) in free
        return child(layout.column, KEY) if is_melted else next(iter(varying), None)

    def _is_annotator(self, column: str) -> bool:
        """A `user` wrote the text if other people's files have that text under the same one."""
        if not (self.layout.style and self._is_one_of_few(column)):
            return False
        own = dict(zip(self._subjects(), self._values(column), strict=True))
        text = self.layout.roles.get("text") or self.layout.roles.get("token", "")
        others = (file for file in self.load.files[:20] if file is not self.table[0].file)
        with suppress(InputError):
            rows = [row for file in others if file.is_json or file.header for row in file.sample]
            shared = [row for row in rows if str(at(row, text)) in own]
            same = sum(own[str(at(row, text))] == string(at(row, column)) for row in shared)
            return same <= 0.9 * len(shared)
        return True

    def _is_one_of_few(self, column: str) -> bool:
        """The authors of texts are about as many as the texts, and annotators are far fewer."""
        people, texts = len({*self._values(column)} - {""}), len({*self._subjects()})
        is_own = parent(column) in ("", self.layout.column) or not self._is_about_text(column)
        return is_own and (people == 1 or people * 2 <= texts or self._varies(column))

    def _check(self) -> None:
        """Stop where a column that has no role seems to hold annotators."""
        layout, options = self.layout, self.load.options
        if layout.style is None or "worker" in layout.roles or options.workers_from:
            return
        if not layout.roles.keys() & {"text", "token", "id", "doc"}:
            return
        said = [*zip(self.table, self._subjects(), strict=True)]
        if layout.style.is_by_span or layout.style is Style.POSITIONS:
            subjects = {id(row): subject for row, subject in said}
            marks = ((row, mark) for row, own in marked_rows(self.table, layout) for mark in own)
            said = [(row, (subjects[id(row)], m.ranges, m.quote, m.label)) for row, m in marks]
        share = 3 if layout.style is Style.QUOTES else 10  # words are quoted again for each place

        def repeat(within: str = "") -> bool:
            marked = Counter((each, within and str(row.cells.get(within))) for row, each in said)
            return sum(count > 1 for count in marked.values()) * share > len(marked)

        if not repeat():
            return
        asked = [*filter(None, (options.context, *options.columns.get("item", "").split("+")))]
        spare = [each for each in self._free() if self._varies(each)]
        known = (*QUESTIONS, *VERSIONS)
        if any(last(c) in known or any(is_named(c, each) for each in asked) for c in spare):
            return
        named = [each for each in spare if not each.endswith(ITEM)]
        numbered = [each for each in spare if each != child(layout.column, ITEM)]
        if likely := sorted(named or numbered, key=lambda c: (repeat(c), len({*self._values(c)}))):
            raise Unclear(
                f"spans repeat, but no field is known to name the worker. It may be "
                f"{likely[0]!r}. If the file is one person's, give --workers-from file.",
                [as_flags(options.columns | {"worker": likely[0]})],
            )

    def _counting(self) -> str | None:
        """How the numbers count tokens, or None if they count characters."""
        layout, given = self.layout, self.load.options.offsets
        by_position = layout.style is Style.POSITIONS
        if layout.style is not Style.OFFSETS and not by_position:
            return None
        if given:
            given = "tokens-inclusive" if by_position and given == "tokens" else given
            return given if given in TOKEN_COUNTINGS else None
        cases = []
        for row, marks in marked_rows(self.table, replace(layout, counting="tokens")):
            text = string(row.cells.get(layout.roles.get("text", "")))
            words = row.cells.get(layout.roles.get("token", ""))
            with suppress(InputError):
                words = words_in(words, "") if words else text.split()
                cases += [(text or " ".join(words), words, mark) for mark in marks if words]
        ways = [way for way in TOKEN_COUNTINGS if not (by_position and way == "tokens")]
        fitting = {way: sum(_covers(words, m, way) for _, words, m in cases) for way in ways}
        way = max(ways, key=fitting.__getitem__)
        as_characters = max(
            sum(fits(text, each.convert(text, m.ranges), m.quote) for text, _, m in cases)
            for each in COUNTINGS.values()
        )
        start = layout.roles.get("start", layout.column)
        if not cases or fitting[way] < 0.95 * len(cases):
            if "token" in last(start) and as_characters < 0.6 * len(cases):
                raise Unclear(
                    f"{start!r} seems to count tokens, but not those of any text that was found. "
                    "It must count through one flat list, and not within a sentence.",
                    [as_flags(self.load.options.columns | {"token": "FIELD"})],
                )
            return None
        is_said = re.search("tok|word", last(start))
        has_only_tokens = "token" in layout.roles and "text" not in layout.roles
        if not (is_said or has_only_tokens or as_characters < 0.6 * len(cases)):
            return None
        if is_said or by_position or "token" in layout.roles or any(m.quote for *_, m in cases):
            return way
        if len(cases) < 3:
            return None
        raise Unclear(
            "most spans would cut through words, so the offsets seem to count tokens. If they do "
            "count characters, give --offsets code-points.",
            [f"--offsets {way}"],
        )


def _covers(words: list[str], mark: Mark, counting: str) -> bool:
    start, end = (a + b for a, b in zip(mark.ranges[0], TOKEN_COUNTINGS[counting], strict=True))
    covered = "".join(words[start:end])
    return 0 <= start < end <= len(words) and squeeze(mark.quote or covered) == squeeze(covered)


def marked_rows(table: Iterable[Row], layout: Layout) -> list[tuple[Row, list[Mark]]]:
    """The first rows that have marks, with those. A faulty row is refused later, by its place."""

    def marks(row: Row) -> list[Mark]:
        if layout.style is Style.REPLY:
            return quotes_of(row, layout.column, True)
        with suppress(InputError):
            return marks_in(row.cells, layout) if layout.style not in (None, Style.TAGS) else []
        return []

    limit = SMALL_SAMPLE if layout.style is Style.REPLY else SAMPLE
    return [*islice(((row, own) for row in table if (own := marks(row))), limit)]
