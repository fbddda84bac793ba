"""Which part of a file's path names the person, and which the document.

Files that hold the same text must be different people's. Of the ways to read the paths, the one
that honours this with the fewest people wins.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import NamedTuple

from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.raw import Export

_Path = tuple[str, ...]
_SEPARATOR = r"[_. -]+"


class Names(NamedTuple):
    person: str
    document: str


def relative_paths(exports: Sequence[Export]) -> list[_Path]:
    """Each path from the last folder that all share, without the file's or an archive's suffix."""
    shared = len(commonprefix([export.file.parts[:-1] for export in exports]))
    return [
        (*(map(_folder, ("", *export.file.parts[:-1])[shared:])), export.file.stem)
        for export in exports
    ]


def read_paths(exports: Sequence[Export], choice: str | None) -> list[Names]:
    paths = relative_paths(exports)
    if choice in ("file", "folder"):
        return [*map(_by_file if choice == "file" else _by_parent, paths)]
    texts = [{fingerprint(record.text) for record in export.records} for export in exports]
    copies = Counter(text for each in texts for text in each)
    repeats = copies.total() - len(copies)

    def clashes(names: list[Names]) -> int:
        pairs = {
            (name.person, text) for name, each in zip(names, texts, strict=True) for text in each
        }
        return copies.total() - len(pairs)

    levels = [partial(_by_level, n) for n in range(1, max(map(len, paths)) - 1)]
    readings: list[Callable[[_Path], Names]] = [*levels, _by_parent]
    documents = all(export.format.document_files for export in exports)
    by_name = not documents or sum(n for n in copies.values() if n > 1) > copies.total() / 2
    if by_name:
        readings.append(_by_file)
    candidates = [[*map(reading, paths)] for reading in readings]
    if by_name and repeats:
        pieces = ([_by_piece(first, path) for path in paths] for first in (True, False))
        candidates += [names for names in pieces if _names_documents(names, texts)]
    if not documents:  # in these formats files are never all one person's by default
        candidates = [c for c in candidates if len({n.person for n in c}) > 1] or [
            [*map(_by_file, paths)]
        ]
    best = min(candidates, key=lambda names: (clashes(names), len({n.person for n in names})))
    if by_name and clashes(best) > repeats / 5:
        return _by_whole_path(exports, paths)
    return best


def _by_file(path: _Path) -> Names:
    return Names(path[-1], path[-2] or path[-1])


def _by_parent(path: _Path) -> Names:
    return Names(path[-2] or path[-1], path[-1])


def _by_level(level: int, path: _Path) -> Names:
    return (
        Names(path[level], "/".join(path[level + 1 :]))
        if level < len(path) - 1
        else _by_parent(path)
    )


def _by_piece(first: bool, path: _Path) -> Names:
    """ana_note1 or note1_ana."""
    pattern = (
        rf"(?P<person>.+?){_SEPARATOR}(?P<document>.+)"
        if first
        else rf"(?P<document>.*[^_. -]){_SEPARATOR}(?P<person>.+)"
    )
    match = re.fullmatch(pattern, path[-1])
    return Names(match["person"], match["document"]) if match else Names(path[-1], "")


def _names_documents(names: list[Names], texts: list[set[str]]) -> bool:
    """Whether the rest of the names tells several documents apart, the same way for everyone."""
    pairs = {
        (name.document, text) for name, each in zip(names, texts, strict=True) for text in each
    }
    return len({name.document for name in names}) > 1 and len(pairs) < 1.1 * len(
        set().union(*texts)
    )


def _by_whole_path(exports: Sequence[Export], paths: list[_Path]) -> list[Names]:
    names = ["/".join(path[1:]) for path in paths]
    counts = Counter(names)
    return [
        Names(name + export.file.suffix * (counts[name] > 1), path[-1])
        for name, path, export in zip(names, paths, exports, strict=True)
    ]


def _folder(name: str) -> str:
    archive = name.lower().endswith((".zip", ".tar", ".tgz", ".xlsx"))
    return PurePosixPath(name).stem if archive else name.strip("/\\")
