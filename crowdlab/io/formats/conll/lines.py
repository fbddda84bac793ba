"""A token file's lines as cells, with its header and comments told from its tokens."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from crowdlab.core.errors import InputError
from crowdlab.io.files.columns import Columns, is_known
from crowdlab.io.files.decoding import split_lines
from crowdlab.io.files.file import File
from crowdlab.io.tokens import is_bio, is_tag
from crowdlab.io.values import name

DOCUMENT_START = "-DOCSTART-"
SETTING = re.compile(r"#\s*([\w. ]+?)\s*= ?([^\t]*)\t*")
"""A comment such as `# sent_id = 7`."""
_QUOTED = re.compile(r'".*"')  # as R and spreadsheets save cells


class Line(NamedTuple):
    place: str
    cells: list[str]
    comment: str | None = None

    @property
    def is_token(self) -> bool:
        return bool(self.cells) and self.comment is None and self.cells[0] != DOCUMENT_START


def is_spreadsheet(file: File) -> bool:
    """Whether the tokens are in CSV or a sheet. With tabs, a quote is a token and not quoting."""
    names = file.header.names if file.header and file.header.delimiter != "\t" else ()
    return len(names) > 1 and bool(Columns(names).get("token"))


def read_lines(file: File) -> Iterator[Line]:
    if file.header and is_spreadsheet(file):
        for place, row in file.grid[file.header.index :]:
            cells = [name(cell) or "" for cell in row]
            yield Line(place, cells if any(cells) else [])
        return
    for number, line in enumerate(split_lines(file.text.removesuffix("\x1a")), 1):
        cells = _cells(line)
        cells = cells if any(cells) else []
        yield Line(f"line {number}", cells, line if cells and _is_comment(line, cells) else None)


def _cells(line: str) -> list[str]:
    if not line.strip():
        return []
    if "\t" in line.rstrip():
        cells = [cell.strip() for cell in line.split("\t")]
        if all(_QUOTED.fullmatch(cell) for cell in cells if cell) or '""""' in cells:
            return [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells]
        return cells
    cells = re.split(" +", line.strip())
    return ["", *cells] if line[0].isspace() and len(cells) == 1 else cells  # a space as a token


def _is_comment(line: str, cells: list[str]) -> bool:
    """A line that starts with # may also hold the token # or a hashtag."""
    if not line.startswith("#"):
        return False
    is_part_of_speech = len(cells) == 2 and cells[1] == cells[1].upper()
    return bool(SETTING.fullmatch(line)) or not (is_tag(cells[-1]) or is_part_of_speech)


def take_header(lines: list[Line]) -> list[str] | None:
    """Remove and return the column names, with any title above them."""
    for number, line in enumerate(lines[:30]):
        names = [cell.lstrip("# ") for cell in _trimmed(line.cells) if cell != "#"]
        if len(names) < 2 or names[0] == DOCUMENT_START:
            continue
        below = [each.cells for each in lines[number + 1 : number + 2000] if each.is_token]
        if below and _names_columns(names, below, line.comment is not None):
            del lines[: number + 1]
            return names
        if line.is_token and (not below or len(line.cells) == len(below[0])):
            break
    return None


def _names_columns(names: list[str], below: list[list[str]], commented: bool) -> bool:
    tags = [cells[-1] for cells in below]
    if is_tag(names[-1]) or (names[-1] in tags and not Columns(names[-1:]).get("token")):
        return False
    same_width = len(names) == len(_trimmed(below[0]))
    if any(map(is_known, names)):
        return same_width or (not commented and len(names) > len(_trimmed(below[0])))
    unnamed_words = len(names) > 2 and is_bio(tags) and not any(map(is_tag, names))
    return same_width and unnamed_words and not commented


def even_out(lines: list[Line], header: list[str] | None) -> list[list[str]]:
    """The tokens' rows, made one width. Under a header, empty cells at the end may be left off."""
    tokens = [line for line in lines if line.is_token]
    if not tokens:
        raise InputError("there are no tokens. Export the file again.")
    widest = max(len(_trimmed(line.cells)) for line in tokens)
    usual = Counter(min(len(line.cells), widest) for line in tokens).most_common(1)[0][0]
    width = len(header) if header else max(usual, 2)
    for place, cells, _ in tokens:
        if len(_trimmed(cells)) > width or (len(cells) < width and not header):
            raise InputError(
                f"{place}: expected {width} columns, not {len(_trimmed(cells))}. Give each token a "
                "tag in each column (? where a worker did not look), with tabs between them."
            )
        cells[:] = (cells + [""] * width)[:width]
    return [line.cells for line in tokens]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((number for number, cell in enumerate(cells, 1) if cell), default=0)]
