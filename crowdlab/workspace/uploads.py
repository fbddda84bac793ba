"""An upload adds to its project's files, since annotators hand theirs in one by one."""

import os
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from crowdlab.core.errors import InputError
from crowdlab.io.reading import read
from crowdlab.workspace.locations import UPLOADS, keep_files
from crowdlab.workspace.projects import TEAM
from crowdlab.workspace.snapshot import Snapshot

_ABOUT_THE_TEAM = ("gold", "gold_worker", "drop_workers", "worker_names", *TEAM)
_ANYONE = ("admin", "all", "1")  # what tools call the only user of a server


def is_upload(source: object, folder: Path) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and Path(str(source)).absolute().is_relative_to(folder / UPLOADS)


def layout_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that fit any one of a project's files."""
    return {name: value for name, value in options.items() if name not in _ABOUT_THE_TEAM}


def joined(project: Snapshot, uploads: list[Any], options: Mapping[str, Any]) -> list[Any]:
    """The uploads, with those of the project's files that they are no newer exports of.

    The files go into one folder, since in several, workers would be named after the folders.
    """
    new, old = _files(uploads, project.folder), _files(project.sources, project.folder)
    if set(new) <= set(old):  # the user has picked some of the project's own
        return uploads
    answers = _answers(uploads, options)
    earlier = {path: _answers([path], options) for path in old if path.exists()}
    kept = [path for path, own in earlier.items() if 2 * len(own & answers) <= len(own)]
    files: dict[str, bytes] = {}
    for path in filter(Path.is_file, [*kept, *new]):
        names = (f"{path.stem} ({n}){path.suffix}" if n > 1 else path.name for n in count(1))
        content = path.read_bytes()
        files[next(name for name in names if files.get(name, content) == content)] = content
    return [*filter(Path.is_dir, kept), keep_files(files, project.folder)] if kept else uploads


def _files(sources: Iterable[Any], folder: Path) -> list[Path]:
    """A folder of uploads stands for its files."""
    return [
        file
        for path in (Path(each).absolute() for each in sources)
        for file in (
            sorted(path.iterdir()) if is_upload(path, folder) and path.is_dir() else [path]
        )
    ]


def _answers(sources: list[Any], options: Mapping[str, Any]) -> set[tuple[str, str]]:
    """Who did which text, if the files can tell."""
    try:
        corpus = read(*sources, **layout_options(options))
    except InputError:  # such as the texts that another file refers to
        return set()
    if len(corpus.workers) == 1 and corpus.workers[0] in _ANYONE:
        return set()
    return {(each.worker, unit.text) for unit in corpus for each in unit.judgments}
