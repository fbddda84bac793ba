"""Guessing proposes a layout for a file's rows, and changes nothing. Here it picks the spans."""

import re
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD
from crowdlab.io import limits
from crowdlab.io.files.columns import MODEL_COLUMNS, ROLES
from crowdlab.io.formats.layout.advice import Unclear
from crowdlab.io.formats.layout.cells import SAMPLE, SMALL_SAMPLE, texts_in
from crowdlab.io.formats.layout.marks import reply_in, words_in
from crowdlab.io.formats.layout.plan import Layout, Style, as_flags
from crowdlab.io.formats.layout.roles import Roles, marked_rows
from crowdlab.io.formats.layout.rows import EACH, Row, columns_of, is_within, last, parent, unfolded
from crowdlab.io.formats.layout.search import ANSWER_NAMES, TAG_NAMES, Search
from crowdlab.io.load import Load

_PARTS = re.compile("token|word|sent|paragraph|passage|section|offsets")
_NO_ANSWERS = re.compile("relation|^(hashtags|urls|usermentions|symbols|media)$")
_SECOND_BEST = [
    re.compile("postag|upos|xpos|^pos$|chunk"),
    re.compile("predict|suggest|major|consens|aggregat|merged|orig|^(soft|hard)label|^input$"),
]


def propose(rows: list[Row], load: Load) -> tuple[Layout, list[Row]]:
    """The one layout that fits, with its table. `Unclear` is raised if none or several do."""
    search = Search(load.options)
    layout = _choose(_candidates(rows, search), rows, search)
    if records := load.options.columns.get("records"):
        is_open = not layout.column.startswith(records)  # or the way to the spans opens it
        layout = replace(layout, roles=layout.roles | ({"records": records} if is_open else {}))
    if not (layout.style or records) and search.has_ids_for_keys(rows):
        layout = replace(layout, roles={"records": EACH})
    elif not layout.style:  # no way to the spans opens the lists that the text is in
        rows = unfolded(rows, load.options.columns.get("text", ""))
    table = layout.table(rows)
    columns = columns_of(table)[: limits.COLUMNS]
    roles = Roles(table, columns, replace(layout, roles={**layout.roles}), search, load)
    return roles.complete(), table


def _candidates(rows: list[Row], search: Search) -> list[Layout]:
    if search.options.format == "text":
        return []
    if records := search.options.columns.get("records"):
        found = search.in_column(unfolded(rows, records), records)
        if not (found or any(records in row.cells for row in unfolded(rows[:SAMPLE], records))):
            raise Unclear(f"there is no field {records!r} for --columns records.")
        return found
    return search.in_level(rows)


def _choose(found: list[Layout], rows: list[Row], search: Search) -> Layout:
    asked = search.options.columns.get("spans")
    if asked and all(each.style is Style.REPLY and _is_unreadable(each, rows) for each in found):
        raise Unclear(f"no field {asked!r} holds spans in a way that crowdlab knows.")
    if not asked:
        found = [each for each in found if not _is_no_answer(each, rows)]
    gold = [each for each in found if last(each.column) == GOLD]
    best = [each for each in found if each not in gold] or gold
    if not asked:
        for names in _SECOND_BEST:
            best = [e for e in best if not any(map(names.search, _keys(e.column)))] or best
        best = [each for each in best if _marks(each, rows)] or best[:1]
        for styles in (Style.POSITIONS,), (Style.REPLY, Style.INLINE):
            best = [each for each in best if each.style not in styles] or best
        best = [each for each in best if not _tags_every_token(each, rows)] or best
    if len(best) > 1 and not (asked and "+" in asked) and not _are_annotators(best, rows, search):
        usual = [each for each in best if last(each.column) in ANSWER_NAMES]
        if not usual or any(each.style is not Style.REPLY for each in best):
            raise Unclear("several fields seem to hold the spans.", _choices(best, search))
        best = usual[:1]  # a reply, beside its raw words
    chosen = best + [each for each in gold if each not in best and best[0].spans]
    others = (
        e for e in found if e not in chosen and not (e.style is Style.REPLY and "." in e.column)
    )
    passed = tuple(each.column for each in others if _marks(each, rows))
    return replace(_together(chosen), passed=passed) if chosen else Layout()


def _is_unreadable(layout: Layout, rows: list[Row]) -> bool:
    table, column = _table(layout, rows), layout.column
    replies = (
        (row.cells.get(column), text) for row in table for text in texts_in(row, column) or [""]
    )
    return all(reply_in(cell, text).unreadable for cell, text in replies)


def _choices(found: list[Layout], search: Search) -> list[str]:
    """The options that pick each field, and those that read them all."""
    given, columns = search.options.columns, dict.fromkeys(each.column for each in found)
    if len(columns) < len(found):
        return [replace(each, roles=given | each.roles).flags() for each in found[:3]]
    each_one = [as_flags(given | {"spans": column}) for column in [*columns][:3]]
    return [*each_one, f"{as_flags(given | {'spans': '+'.join(columns)})} for an annotator each"]


def _keys(path: str) -> list[str]:
    return [last(key) for key in path.split(".")]


def _is_no_answer(layout: Layout, rows: list[Row]) -> bool:
    """Tokens and sentences have offsets too, but no label. The ends of relations and a tweet's own
    hashtags are nobody's spans."""
    if any(map(_NO_ANSWERS.search, _keys(layout.column))):
        return True
    if layout.style is not Style.OFFSETS or not _PARTS.search(last(layout.column)):
        return False
    own = [each for each in columns_of(_table(layout, rows)) if parent(each) == layout.column]
    return not any(last(each) in ROLES["label"] for each in own)


def _tags_every_token(layout: Layout, rows: list[Row]) -> bool:
    """As parts of speech do."""
    cells = (str(row.cells.get(layout.column)) for row in _table(layout, rows))
    return layout.style is Style.TAGS and not any(re.search(r"\b[O0]\b", cell) for cell in cells)


def _table(layout: Layout, rows: list[Row]) -> list[Row]:
    first = layout.column.split(".")[0]
    filled = [row for row in rows if row.cells.get(first) not in (None, "", [], "[]")]
    with suppress(InputError):
        return layout.table((filled or rows)[:SAMPLE])
    return []


def _marks(layout: Layout, rows: list[Row]) -> set[Hashable]:
    """What a field marks in the first rows, to compare it with another. A fault is a mark too."""
    table = _table(layout, rows)
    if layout.style is Style.TAGS:
        tags = ((row.place, words_in(row.cells.get(layout.column) or [], "")) for row in table)
        return {(place, *pair) for place, own in tags for pair in enumerate(own) if pair[1] != "O"}
    if layout.style is Style.INLINE or not table:
        return {layout.style}
    cases = marked_rows(table[:SMALL_SAMPLE] if layout.style is Style.REPLY else table, layout)
    return {(row.place, m.quote if m.quoted else m.ranges[0][0]) for row, own in cases for m in own}


def _are_annotators(found: list[Layout], rows: list[Row], search: Search) -> bool:
    """Several fields are each an annotator's if none has a usual name, and all agree somewhere."""
    if any(not each.spans or last(each.column) in (*ANSWER_NAMES, *TAG_NAMES) for each in found):
        return False
    if search.named("worker", columns_of(rows[:SAMPLE]), MODEL_COLUMNS):
        return False
    marks = [_marks(each, rows) for each in found]
    votes = Counter(mark for own in marks for mark in own)
    return len({e.column for e in found}) == len(found) and all(
        any(votes[mark] > 1 for mark in own) for own in marks
    )


def _together(found: list[Layout]) -> Layout:
    """One layout for several fields. Where their styles differ, each is read as a reply."""
    first, spans = found[0], tuple(path for each in found for path in each.spans)
    if len(found) == 1:
        return first
    if any(each.style is not first.style for each in found):
        return Layout(Style.REPLY, spans)
    own = {role: path for role, path in first.roles.items() if is_within(path, first.column)}
    moved = {role: "+".join(spans) + path.removeprefix(first.column) for role, path in own.items()}
    return Layout(first.style, spans, first.roles | moved)
