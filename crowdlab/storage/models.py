"""Fitted models on disk, as JSON and safetensors: opening one runs no code.

An aggregator is one safetensors file with JSON in its header. A tagger is a folder that holds the
two side by side, or the JSON beside a library's own files. A checkpoint is one safetensors file
with JSON as one of its arrays.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.storage.files import PathLike, check_version, staged

AGGREGATOR_VERSION = 4  # 2 added the decision on spans; 3 attributes; 4 the stages of `auto`
VERSION = 1
DESCRIPTION, WEIGHTS = "tagger.json", "weights.safetensors"
_HEADER, _ARRAY = "crowdlab-aggregator", "__array__"

Arrays = dict[str, np.ndarray]
Weights = Arrays | Callable[[Path], None]
"""Arrays, or else a function that fills a folder with a library's own files."""
Record = dict[str, Any]


def write_aggregator(record: Record, path: PathLike) -> None:
    """Store JSON values and arrays, nested in dicts and lists."""
    arrays: Arrays = {}
    header = {_HEADER: _to_json({"version": AGGREGATOR_VERSION} | record, arrays)}
    with staged(path) as file:
        file.write_bytes(_to_safetensors(arrays, header))


def read_aggregator(path: PathLike) -> Record:
    cure = "Give the file that `save` or `crowdlab aggregate --save-model` wrote."
    with (
        _blaming(f"{path} is not a whole saved aggregator", cure),
        safe_open(Path(path).expanduser(), "np") as file,
    ):

        def fetch(value: Record) -> Any:
            return file.get_tensor(value[_ARRAY]) if [*value] == [_ARRAY] else value

        return _from_json(
            (file.metadata() or {})[_HEADER], path, AGGREGATOR_VERSION, object_hook=fetch
        )


def check_tagger_path(path: PathLike) -> None:
    """Raise InputError if saving a tagger there would replace anything but an earlier one."""
    folder = Path(path).expanduser()
    for file in filter(Path.is_file, (folder, *folder.parents)):
        raise InputError(f"{file} is a file, and a model is a folder. Choose another name.")
    written = {}
    with suppress(OSError, ValueError, LookupError, TypeError):
        written = dict(json.loads((folder / DESCRIPTION).read_bytes())["files"])
    for file in sorted(folder.glob("*")):
        if file.name not in (DESCRIPTION, WEIGHTS) and (
            file.name not in written or written[file.name] != _checksum(file)
        ):
            raise InputError(
                f"{path} holds files that are not a saved tagger's, or that were changed since, "
                f"such as {file.name}. Choose another name."
            )


def write_tagger(path: PathLike, description: Record, weights: Weights) -> None:
    check_tagger_path(path)
    with staged(path, replace_folder=True) as folder:
        folder.mkdir()
        if callable(weights):
            weights(folder)
            files = {file.name: _checksum(file) for file in sorted(folder.iterdir())}
            description = description | {"files": files}
        else:
            (folder / WEIGHTS).write_bytes(_to_safetensors(weights))
        (folder / DESCRIPTION).write_text(_to_json(description, {}), "utf-8")


@contextmanager
def read_tagger(path: PathLike) -> Iterator[tuple[Record, Arrays | Path]]:
    """Yield a tagger's description, and its arrays or else the folder with a library's files.

    A failure to use them is blamed on the files.
    """
    folder = Path(path).expanduser()
    if not (folder / DESCRIPTION).is_file():
        raise InputError(
            f"{path} is not a saved tagger: it has no {DESCRIPTION}. "
            "Give the folder that `crowdlab train` wrote."
        )
    with _blaming(f"{path} is damaged", "Copy the whole folder again, or train anew."):
        description = _from_json((folder / DESCRIPTION).read_bytes(), path)
        for name in description.get("files", {}).keys() - {"README.md"}:
            (folder / name).stat()  # the library would go on with defaults for some
        weights = folder if "files" in description else load((folder / WEIGHTS).read_bytes())
        yield description, weights


def write_checkpoint(path: Path, description: Record, arrays: Arrays) -> None:
    text = np.frombuffer(_to_json(description, {}).encode(), np.uint8)
    with staged(path) as file:
        file.write_bytes(_to_safetensors({**arrays, DESCRIPTION: text}))


@contextmanager
def read_checkpoint(path: Path) -> Iterator[tuple[Record, Arrays]]:
    with _blaming(f"{path} is damaged", "If it is a checkpoint, delete it to start again."):
        arrays = load(path.read_bytes())
        yield _from_json(arrays.pop(DESCRIPTION).tobytes(), path), arrays


def remove_checkpoint(path: Path) -> None:
    """Delete a finished run's checkpoint, but no other file that has its name."""
    with suppress(InputError), read_checkpoint(path):
        path.unlink()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _to_json(record: Record, arrays: Arrays) -> str:
    """The record with its version. Any array in it moves to `arrays` and leaves its name."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return {_ARRAY: name}
        if isinstance(value, np.generic):
            return value.item()
        return os.fspath(value) if isinstance(value, os.PathLike) else sorted(value)

    return json.dumps({"version": VERSION, **record}, default=plain)


def _from_json(text: str | bytes, path: PathLike, newest: int = VERSION, **options: Any) -> Record:
    record = json.loads(text, **options)
    check_version(record["version"], newest, path)
    return record


def _to_safetensors(arrays: Arrays, header: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, which would scramble a transposed one.
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()}, header)


@contextmanager
def _blaming(problem: str, cure: str) -> Iterator[None]:
    try:
        yield
    except CrowdlabError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{problem} ({type(error).__name__}: {error}). {cure}") from None
