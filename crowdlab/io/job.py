"""What every reader and repair shares during one read: the options, the files and the report."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from crowdlab.core.errors import InputError, located
from crowdlab.io.intake.file import File
from crowdlab.io.intake.walk import walk
from crowdlab.io.options import ReadOptions
from crowdlab.io.report import LoadReport

_LOCATION = re.compile(
    r"(?:/data/(?:upload|local-files)/|upload/\d+/|(?:s3|gs|azure-blob)://)[^\n]+"
    r"|(?:https?://|/)\S+\.txt(?:\?\S*)?"
)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


@dataclass(eq=False)
class Job:
    options: ReadOptions
    report: LoadReport
    files: list[File] = field(default_factory=list)
    known_texts: Mapping[str, str] = field(default_factory=dict)  # the input's by id, for its gold
    used: set[File] = field(default_factory=set)  # read in support of another file

    def beside(self, file: File, name: str) -> File | None:
        """The file of this name in the same folder, whether or not the user named it."""
        found = self._by_path.get((*file.parts[:-1], name))
        if found is None and file.path and file.path.with_name(name).is_file():
            (found,) = walk([file.path.with_name(name)], self.options.encoding)
        if found:
            self.used.add(found)
        return found

    def text_named(self, name: str) -> str:
        """The text of the one file of this name, among the inputs or in the `texts` folder."""
        found = self._by_name.get(name) or self._by_name.get(_UPLOAD_PREFIX.sub("", name), [])
        self.used.update(found)
        texts = set()
        for file in found:
            with located(file.name):
                texts.add(file.text)
        if len(texts) > 1:
            raise InputError(f"several different files are named {name!r}. Keep only one.")
        if not texts:
            raise InputError(
                f"the text is not here but in a file named {name!r}. "
                "Give the folder that holds the texts: --texts FOLDER."
            )
        return texts.pop()

    def resolve(self, text: str) -> str:
        """The text itself, where an export holds only its location. Nothing is downloaded."""
        if not is_location(text):
            return text
        path = text.partition("?d=")[2] or text.partition("?")[0]
        self.report.note(
            "repaired", "texts fetched from the file that the export names", repr(text)
        )
        return self.text_named(PurePosixPath(unquote(path)).name)

    @cached_property
    def _by_path(self) -> dict[tuple[str, ...], File]:
        return {file.parts: file for file in self.files}

    @cached_property
    def _by_name(self) -> dict[str, list[File]]:
        folder = self.options.texts
        index = defaultdict(list)
        for file in walk([folder], self.options.encoding) if folder else self.files:
            for key in {file.parts[-1], _UPLOAD_PREFIX.sub("", file.parts[-1])}:
                index[key].append(file)
        return index


def is_location(text: str) -> bool:
    return bool(_LOCATION.fullmatch(text))
