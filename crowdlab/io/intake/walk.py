"""Paths, folders, archives, uploads and DataFrames, to a flat list of files.

Archives are read in memory and never unpacked to disk, so their paths can do no harm.
"""

import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from crowdlab.errors import InputError, located
from crowdlab.io import limits
from crowdlab.io.intake import tables
from crowdlab.io.intake.file import File

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".xlsx")
_CLUTTER = re.compile(
    r"\.(?!\.?$).*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|~\$.*|.*~|.*\.bak"
)
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


@dataclass(frozen=True)
class Upload:
    """A file that is in memory. Its name may include folders, as in `ana/notes.ann`."""

    name: str
    content: bytes


def walk(sources: Iterable[Any], encoding: str | None = None) -> list[File]:
    """Every file in the sources, each once, in the order given and then by name."""
    unpacker = _Unpacker()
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
        parts = _split(source.name) or ("upload",)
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
        _printable(str(path)), tuple(map(_printable, parts)), lambda: path.open("rb"), path=path
    )


def _descend(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link back up the tree
        return
    for path in sorted(folder.iterdir(), key=lambda path: _natural(path.name)):
        if _CLUTTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from _descend(path, (*above, folder.resolve()))
        elif path.is_file():
            yield path


class _Unpacker:
    """Opens archives and workbooks, within one budget for the whole read."""

    def __init__(self) -> None:
        self.size = self.count = 0

    def expand(self, file: File, depth: int = 0) -> Iterator[File]:
        with located(file.name):
            inside = self._inside(file)
            if inside is not None and depth == limits.ARCHIVE_DEPTH:
                raise InputError(f"archives nest deeper than the limit of {depth}. Unpack them.")
        if inside is None:
            yield file
        for each in inside or ():
            yield from self.expand(each, depth + 1)

    def _inside(self, file: File) -> list[File] | None:
        if file.cells is not None:
            return None
        if file.head.startswith(b"PAR1") and b"\0" in file.head:
            return [replace(file, cells=tables.parquet(file.read()))]
        if file.head.startswith(b"\xd0\xcf\x11\xe0") and (file.given or file.suffix == ".xls"):
            raise InputError("this is an old or locked Office file. Save it as xlsx or CSV.")
        if file.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return self._zip(file)
        if file.head.startswith(b"\x1f\x8b"):
            return [self._gzip(file)]
        if file.head[257:262] == b"ustar" and b"\0" in file.head:
            return self._tar(file)
        return None

    def _zip(self, file: File) -> list[File] | None:
        with _intact():
            archive = zipfile.ZipFile(io.BytesIO(data := file.read()))
        members = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
        for each in members:
            self._spend(each.file_size, each.compress_size)
        names = {each.filename for each in members}
        if "xl/workbook.xml" in names:
            return _sheets(file, tables.sheets(data))
        if names & {"[Content_Types].xml", "mimetype"}:  # some other office document
            return None
        return _members(file, {m.filename: partial(_unzip, archive, m) for m in members})

    def _gzip(self, file: File) -> File:
        packed, chunks = file.read(), []
        with _intact(), gzip.open(io.BytesIO(packed)) as stream:
            while chunk := stream.read(2**22):
                chunks.append(chunk)
                _check_ratio(len(chunks) * 2**22, len(packed))
                self._spend(len(chunk), len(chunk))
        parts = (*file.parts[:-1], file.parts[-1].removesuffix(".gz"))
        return replace(file, parts=parts, open=partial(io.BytesIO, b"".join(chunks)))

    def _tar(self, file: File) -> list[File]:
        members = {}
        with _intact(), tarfile.open(fileobj=io.BytesIO(file.read()), mode="r:") as archive:
            for each in archive:
                self._spend(each.size, 0 if each.issparse() else each.size)
                if each.isfile() and (stream := archive.extractfile(each)):
                    members[_printable(each.name)] = partial(io.BytesIO, stream.read())
        return _members(file, members)

    def _spend(self, size: int, packed: int) -> None:
        _check_ratio(size, packed)
        self.size += size
        self.count += 1
        if self.size > limits.UNPACKED_BYTES or self.count > limits.ARCHIVE_FILES:
            raise InputError(
                f"the archive unpacks to more than the limit of {limits.UNPACKED_BYTES >> 30} GiB "
                f"or {limits.ARCHIVE_FILES:,} files. Unpack it yourself and give the folder."
            )


def _check_ratio(size: int, packed: int) -> None:
    if size > max(limits.RATIO_FROM_BYTES, limits.PACKING_RATIO * packed):
        raise InputError(
            f"a file in the archive unpacks to more than the limit of {limits.PACKING_RATIO} times "
            "its packed size. If you trust it, unpack it yourself and give the folder."
        )


def _members(archive: File, openers: dict[str, Any]) -> list[File]:
    return [
        File(
            f"{archive.name}/{name}", archive.parts + parts, openers[name], False, archive.encoding
        )
        for name in sorted(openers, key=_natural)
        if (parts := _split(name)) and not any(map(_CLUTTER.fullmatch, parts))
    ]


def _sheets(book: File, sheets: dict[str, tables.Grid]) -> list[File]:
    """Each of several sheets stands for a file, so that a sheet can be a person."""
    filled = {title: grid for title, grid in sheets.items() if any(any(row) for _, row in grid)}
    if len(filled) < 2:
        return [replace(book, cells=next(iter(filled.values()), []))]
    return [
        File(f"{book.name}, sheet {title}", (*book.parts, f"{title}.sheet"), io.BytesIO, cells=grid)
        for title, grid in filled.items()
    ]


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    with _intact():
        return io.BytesIO(archive.read(member))


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            "the archive is truncated, damaged or locked with a password. "
            "Download it again, or unpack it yourself and give the folder."
        ) from None


def _split(name: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))


def _natural(name: str) -> list[Any]:
    """Sorts doc2 before doc10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d{1,18})", name))]


def _printable(name: str) -> str:
    """A file name need not be valid Unicode, but ids and workers, which may come from it, must."""
    return name.encode(errors="backslashreplace").decode()
