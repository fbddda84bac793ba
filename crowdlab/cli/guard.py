"""The one guard for every output, which `main` runs before a command starts its work.

A command declares what it writes with `type=Output` or `type=OutputFolder`; `-o` needs neither.
Every other argument that names an existing path is taken for an input, so a new flag is protected
without a word here.
"""

import re
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from itertools import permutations
from os.path import exists, expanduser
from pathlib import Path

from crowdlab.core.errors import InputError
from crowdlab.storage.files import check_writable, is_stream


class Output(str):
    """The name of a file that the command writes."""


class OutputFolder(Output):
    """The name of a folder that the command writes, and replaces only if it is its own."""


_NO_PATHS = ("NAME", "FORMAT", "WORKER")  # metavars
# Earlier outputs may lie in these folders, so there only the files that were read are protected.
_SEARCHED = ("inputs", "gold", "workspace")
_STORES = {"tagger.json": "a saved tagger", "_crowdlab-shards.json": "a folder of shards"}


def guard_outputs(parser: ArgumentParser, args: Namespace) -> None:
    """Refuse an output that cannot be written, or that would take the place of something else."""
    targets = _outputs(args)
    for one, other in permutations(targets, 2):
        if _holds(one[1], other[1]):
            raise InputError(f"{other[0]} is named for two outputs. Give each a name of its own.")
    for action in _actions(parser, args) if targets else ():
        for name in _input_names(action, getattr(args, action.dest, None)):
            protect(args, [Path(name).expanduser()], inside=action.dest not in _SEARCHED)
    for name, path in targets:
        check_writable(name)
        if not isinstance(name, OutputFolder):
            _check_kind(name, path, args)


def protect(args: Namespace, inputs: Iterable[Path], inside: bool = False) -> None:
    """Refuse an output that is or holds one of these, or with `inside`, is a file in one."""
    existing = [(name, path) for name, path in _outputs(args) if path.exists()]
    for source in (each.resolve() for each in inputs) if existing else ():
        for name, path in existing:
            if source.exists() and (path.samefile(source) or (inside and _holds(source, path))):
                raise InputError(f"{name} is an input too, and would be lost. Choose another name.")
            if _holds(path, source):
                raise InputError(f"{name} holds the input {source.name}. Choose another name.")


def _outputs(args: Namespace) -> list[tuple[str, Path]]:
    """Each output's name and real place. Streams and servers' addresses replace no file."""
    names = [
        value
        for key, value in vars(args).items()
        if isinstance(value, Output) or (key == "output" and value is not None)
    ]
    paths = ((name, Path(name).expanduser()) for name in names if not re.match("https?://", name))
    return [(name, path.resolve()) for name, path in paths if not is_stream(path)]


def _actions(parser: ArgumentParser, args: Namespace) -> Iterator[Action]:
    """The arguments of the command, or of its step, that was chosen."""
    for action in parser._actions:
        if isinstance(action.choices, dict) and action.nargs == "A...":
            yield from _actions(action.choices[getattr(args, action.dest)], args)
        elif action.dest != "output" and not action.choices and action.metavar not in _NO_PATHS:
            yield action


def _input_names(action: Action, given: object) -> Iterator[str]:
    for value in given if isinstance(given, list) else [given]:
        if isinstance(value, str) and not isinstance(value, Output):
            names = (value, value.partition("=")[2])  # as in --set vectors=glove.txt
            yield from (name for name in names if exists(expanduser(name)))  # noqa: PTH110, PTH111


def _holds(folder: Path, path: Path) -> bool:
    return path.is_relative_to(folder)


def _check_kind(name: str, path: Path, args: Namespace) -> None:
    """The output must be of the kind that is there, and no one's stored work."""
    from crowdlab.io.writing import writer_for

    is_main = name is getattr(args, "output", None)
    writer = writer_for(name, getattr(args, "to", None) if is_main else "jsonl")
    if path.is_dir() and (writer.several or any(path.iterdir())):
        raise InputError(f"{name} is a folder that is already there. Choose another name.")
    if path.is_file() and not writer.suffix:
        raise InputError(f"{name} is a file, and this output is a folder. Choose another name.")
    if path.is_file() and (kind := _stored_work(path, is_main)):
        raise InputError(f"{name} is {kind}, and would be lost. Choose another name.")


def _stored_work(path: Path, is_main: bool) -> str | None:
    database = path.with_name(re.sub("(?<=.)-(wal|shm|journal)$", "", path.name))
    with (database if database.is_file() else path).open("rb") as file:
        head = file.read(200)
    if head.startswith(b"SQLite format 3"):
        return "a job or another database"
    if is_main and b'"crowdlab-aggregator"' in head:
        return "a saved model"
    if path.suffix == ".ipynb" or path.name == "workspace.json":
        return "a notebook" if path.suffix == ".ipynb" else "a workspace's settings"
    for manifest, kind in _STORES.items():
        is_part = path.name == manifest or path.suffix in (".parquet", ".safetensors")
        if is_part and path.with_name(manifest).exists():
            return f"a part of {kind}"
    return None
