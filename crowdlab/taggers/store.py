"""Models and checkpoints on disk, as JSON and safetensors: opening one runs no code."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.storage.files import PathLike, check_version, staged

VERSION = 1
DESCRIPTION, WEIGHTS = "tagger.json", "weights.safetensors"

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]


def check_model_path(path: PathLike) -> None:
    """Raise InputError if saving a model there would replace anything but an earlier model."""
    folder = Path(path).expanduser()
    for file in filter(Path.is_file, (folder, *folder.parents)):
        raise InputError(f"{file} is a file, and a model is a folder. Choose another name.")
    if folder.is_dir() and {file.name for file in folder.iterdir()} - {DESCRIPTION, WEIGHTS}:
        raise InputError(f"{path} holds files that are not a saved tagger. Choose another name.")


def write_model(path: PathLike, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    check_model_path(path)
    with staged(path, replace_folder=True) as folder:
        folder.mkdir()
        (folder / DESCRIPTION).write_text(_dumps(description), "utf-8")
        (folder / WEIGHTS).write_bytes(_pack(arrays))


@contextmanager
def read_model(path: PathLike) -> Iterator[Stored]:
    """Yield a model's description and arrays. A failure to use them is blamed on the files."""
    folder = Path(path).expanduser()
    if not (folder / DESCRIPTION).is_file():
        raise InputError(
            f"{path} is not a saved tagger: it has no {DESCRIPTION}. "
            "Give the folder that `crowdlab train` wrote."
        )
    with _damaged(path, "Copy the whole folder again, or train anew."):
        description = json.loads((folder / DESCRIPTION).read_bytes())
        check_version(description["version"], VERSION, path)
        yield description, load((folder / WEIGHTS).read_bytes())


def write_checkpoint(
    path: Path, description: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    text = np.frombuffer(_dumps(description).encode(), np.uint8)
    with staged(path) as file:
        file.write_bytes(_pack({**arrays, DESCRIPTION: text}))


@contextmanager
def read_checkpoint(path: Path) -> Iterator[Stored]:
    with _damaged(path, "If it is a checkpoint, delete it to start again."):
        arrays = load(path.read_bytes())
        description = json.loads(arrays.pop(DESCRIPTION).tobytes())
        check_version(description["version"], VERSION, path)
        yield description, arrays


def _dumps(description: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else os.fspath(value)

    return json.dumps({"version": VERSION, **description}, default=plain)


def _pack(arrays: dict[str, np.ndarray]) -> bytes:
    # safetensors writes an array's memory as it lies, which would scramble a transposed one.
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})


@contextmanager
def _damaged(path: PathLike, cure: str) -> Iterator[None]:
    try:
        yield
    except CrowdlabError:
        raise
    except (ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}). {cure}") from None
