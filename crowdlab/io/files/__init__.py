"""Stage 1 of a read: paths, folders, archives, uploads and DataFrames, to a flat list of files.

A `File` gives its text or rows as people really save them. Nothing here knows an annotation tool.
"""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from natsort import natsorted

from crowdlab.core.errors import InputError
from crowdlab.io.files import tables
from crowdlab.io.files.archives import Unpacker
from crowdlab.io.files.file import CLUTTER, File, printable, split_path


@dataclass(frozen=True)
class Upload:
    """A file that is in memory. Its name may include folders, as in `ana/notes.ann`."""

    name: str
    content: bytes


def walk(sources: Iterable[Any], encoding: str | None = None) -> list[File]:
    """Every file in the sources, each once, in the order given and then by name."""
    unpacker = Unpacker()
    files: dict[tuple[str, ...], File] = {}
    for number, source in enumerate(sources, 1):
        for outer in _files_of(source, number):
            if outer.parts in files and outer.path is None:  # uploads may share a name
                outer.parts = (*outer.parts[:-1], f"{outer.stem} ({number}){outer.suffix}")
            outer.encoding = encoding
            for file in unpacker.expand(outer):
                files.setdefault(file.parts, file)
    return list(files.values())


def _files_of(source: Any, number: int) -> Iterator[File]:
    if isinstance(source, Upload):
        parts = split_path(source.name) or ("upload",)
        yield File(source.name, parts, partial(io.BytesIO, bytes(source.content)), given=True)
    elif hasattr(source, "to_records") and hasattr(source, "columns"):
        name = "DataFrame" if number == 1 else f"DataFrame {number}"
        yield File(name, (name,), io.BytesIO, given=True, cells=tables.frame(source))
    elif not isinstance(source, str | os.PathLike):
        raise InputError(
            f"crowdlab cannot read a {type(source).__name__}. "
            "Give paths, DataFrames or a dataset's name."
        )
    elif not str(source) or not (path := Path(source).expanduser()).exists():
        raise InputError(f"{source}: there is no such file or folder. Check the path.")
    elif path.is_dir():
        yield from map(_on_disk, _descend(path, ()))
    elif path.is_file():
        yield replace(_on_disk(path), given=True)
    else:  # a pipe can be read only once
        yield from _files_of(Upload(str(path), path.read_bytes()), number)


def _on_disk(path: Path) -> File:
    parts = Path(os.path.normpath(path.absolute())).parts
    return File(
        printable(str(path)), tuple(map(printable, parts)), lambda: path.open("rb"), path=path
    )


def _descend(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link back up the tree
        return
    for path in natsorted(folder.iterdir(), key=lambda path: path.name):
        if CLUTTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from _descend(path, (*above, folder.resolve()))
        elif path.is_file():
            yield path
