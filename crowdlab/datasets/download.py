"""Finds a public corpus's file: in CROWDLAB_DATA, in the cache, or at its pinned origin."""

import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from crowdlab.core.errors import InputError
from crowdlab.storage.files import cache_folder, staged


@dataclass(frozen=True)
class Remote:
    """A file with a pinned origin. `name` is its path inside the data folder.

    GitHub rebuilds its archives, so their bytes are not stable. For those, `members` is a
    pattern for the paths that are read, below the top folder, and `sha256` is their `digest`.
    """

    name: str
    url: str
    sha256: str
    members: str = ""

    def read(self) -> dict[str, bytes]:
        """The checked contents: the file under its name, or the members under their paths."""
        folder = os.environ.get("CROWDLAB_DATA")
        path = (Path(folder).expanduser() if folder else cache_folder()) / self.name
        if not path.is_file():
            if folder:
                raise InputError(
                    f"CROWDLAB_DATA is set, but {path} is missing. Save {self.url} under that "
                    "name, or unset CROWDLAB_DATA and crowdlab downloads it."
                )
            return self._download(path)
        if (contents := self._checked(path)) is None:
            raise InputError(
                f"{path} is damaged or is another version: its checksum differs. "
                f"Replace it with {self.url}"
            )
        return contents

    def _download(self, path: Path) -> dict[str, bytes]:
        import pooch

        by_hand = f"Save {self.url} as {path}, or as {self.name} in the folder CROWDLAB_DATA names."
        with staged(path) as new:
            try:
                pooch.HTTPDownloader(progressbar=True, timeout=30)(self.url, str(new), None)
            except OSError as error:
                raise InputError(
                    f"{self.name} could not be downloaded ({type(error).__name__}). {by_hand}"
                ) from None
            if (contents := self._checked(new)) is None:
                raise InputError(f"{self.name} arrived with the wrong checksum. {by_hand}")
        return contents

    def _checked(self, path: Path) -> dict[str, bytes] | None:
        if not self.members:
            data = path.read_bytes()
            return {self.name: data} if hashlib.sha256(data).hexdigest() == self.sha256 else None
        try:
            with zipfile.ZipFile(path) as archive:
                paths = {name.partition("/")[2]: name for name in archive.namelist()}
                wanted = filter(re.compile(self.members).fullmatch, paths)
                contents = {member: archive.read(paths[member]) for member in wanted}
        except (zipfile.BadZipFile, zlib.error):
            return None
        return contents if digest(contents.items()) == self.sha256 else None


def digest(members: Iterable[tuple[str, bytes]]) -> str:
    """One SHA-256 of some files' paths and contents, in any order."""
    whole = hashlib.sha256()
    for name, data in sorted(members):
        whole.update(name.encode() + hashlib.sha256(data).digest())
    return whole.hexdigest()


def pseudonyms(workers: Iterable[str]) -> dict[str, str]:
    """`w001`, `w002`, … in place of real Mechanical Turk ids."""
    return {worker: f"w{number:03}" for number, worker in enumerate(sorted(set(workers)), 1)}
