"""What to say when no single layout fits: the fields that were found, and what to try."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import permutations

from crowdlab.core.errors import InputError
from crowdlab.core.report import excerpt
from crowdlab.io.counting import fits
from crowdlab.io.fields import leaves
from crowdlab.io.files.columns import ROLES
from crowdlab.io.files.file import File
from crowdlab.io.formats.layout.cells import are_quotes
from crowdlab.io.formats.layout.marks import string
from crowdlab.io.formats.layout.plan import as_flags
from crowdlab.io.formats.layout.rows import (
    EACH,
    ITEM,
    Row,
    columns_of,
    flattened,
    is_within,
    last,
    opened,
    spread,
)
from crowdlab.io.formats.layout.search import Search
from crowdlab.io.load import Load
from crowdlab.io.values import whole

_SHOWN, _SAMPLE, _DEPTH = 25, 200, 3


class Unclear(InputError):
    """No single layout fits. `tries` has the options for any that come close."""

    def __init__(self, problem: str, tries: Sequence[str] = ()) -> None:
        super().__init__(problem)
        self.tries = tries


def explained(error: Unclear, rows: list[Row], load: Load) -> InputError:
    """The problem, each field with an example, and the options that are likely to work."""
    rows = opened(spread(rows, ""), EACH) if Search(load.options).has_ids_for_keys(rows) else rows
    found = examples(rows)
    shown = ", ".join(f"{path:.80} ({example})" for path, example in [*found.items()][:_SHOWN])
    more = f" and {len(found) - _SHOWN:,} more" * (len(found) > _SHOWN)
    tries = ", or ".join(error.tries) or _likeliest(rows, load)
    is_beside = len(load.files) > 1 and not (rows[0].file.given or error.tries)
    aside = " If it holds no annotations, move the file away or hide the sheet." * is_beside
    return InputError(f"{error}{aside} The fields are {shown or 'empty'}{more}. Try {tries}")


def _likeliest(rows: list[Row], load: Load) -> str:
    likely = by_content(rows)
    has_spans = likely.keys() & {"start", "span"}
    if not (has_spans or load.options.join) and (keys := shared_keys(load.files)):
        return f"--join {','.join(keys)}"
    roles = {"text": "FIELD"} | likely | ({} if has_spans else {"spans": "FIELD"})
    needed = {role: path for role, path in roles.items() if last(path) not in ROLES[role]}
    return as_flags(needed or roles)


def examples(rows: list[Row]) -> dict[str, str]:
    """Each field's path, as --columns takes it, with its first value."""
    found = leaves(row.cells for row in rows[:_SAMPLE]).items()
    return {path.replace("[]", ""): excerpt(str(values[0])) for path, values in found}


def by_content(rows: list[Row]) -> dict[str, str]:
    """The roles that the cells suggest, whatever the fields are called."""
    rows = flattened(rows[:_SAMPLE])
    for _ in range(_DEPTH):
        lists = Counter(key for row in rows for key, c in row.cells.items() if _has_objects(c))
        rows = flattened(opened(rows, lists.most_common(1)[0][0])[:_SAMPLE]) if lists else rows
    columns = [column for column in columns_of(rows)[:60] if not column.endswith(ITEM)]
    cells = {column: [string(row.cells.get(column)) for row in rows] for column in columns}
    text = max(cells, key=lambda column: sum(c.count(" ") for c in cells[column]), default="")
    if not any(" " in cell for cell in cells.get(text, ())):
        return {}
    texts, roles = cells.pop(text), {"text": text}
    pairs = (p for p in permutations(cells, 2) if _are_offsets(texts, cells[p[0]], cells[p[1]]))
    if pair := next(pairs, None):
        roles |= {"start": pair[0], "end": pair[1]}
    elif quote := next(
        (c for c in cells if not is_within(c, "Input") and are_quotes(rows, c)), None
    ):
        roles["span"] = quote
    else:
        return roles
    places = [*zip(texts, cells[roles.get("start") or roles["span"]], strict=True)]
    few = [c for c in cells if c not in roles.values() and not are_quotes(rows, c)]
    few = [c for c in few if len({*cells[c]}) < len(rows)]

    def variety(column: str, keys: Sequence[object]) -> int:
        return len({*zip(keys, cells[column], strict=True)}) - len({*keys})

    # One place has several workers but mostly one label, and a text has several of both.
    few = sorted((c for c in few if variety(c, texts)), key=lambda c: -variety(c, places))
    if few and variety(few[0], places):
        roles["worker"] = few.pop(0)
    answers = [*zip(texts, cells.get(roles.get("worker", ""), texts), strict=True)]
    few.sort(key=lambda c: not variety(c, answers) or "True" in cells[c])  # a tone or a flag
    return roles | dict(zip(["label"], few, strict=False))


def _has_objects(cell: object) -> bool:
    return isinstance(cell, list) and any(isinstance(each, dict) for each in cell[:1])


def _are_offsets(texts: list[str], starts: list[str], ends: list[str]) -> bool:
    spans = [each for each in zip(texts, starts, ends, strict=True) if each[1] or each[2]]
    with suppress(InputError):
        fitting = sum(fits(text, [(whole(a, ""), whole(b, ""))], None) for text, a, b in spans)
        return fitting > 0.8 * len(spans)
    return False


def shared_keys(files: Sequence[File]) -> list[str]:
    """The columns that files of different kinds have in common."""
    kinds = {frozenset(file.keys.names) for file in files[:_SAMPLE]}
    counts = Counter(column for kind in kinds for column in kind)
    others = [name for role in ("text", "start", "end", "label") for name in ROLES[role]]
    return sorted(column for column in counts if counts[column] > 1 and last(column) not in others)
