"""A fitted aggregator as one safetensors file: arrays, and JSON in its header. Never pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from crowdlab.core.errors import InputError
from crowdlab.storage.files import PathLike, check_version, staged

VERSION = 1


def write(record: dict[str, Any], path: PathLike) -> None:
    """Store JSON values and arrays, nested in dicts and lists."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[str(len(arrays))] = value.copy(order="C")
            return {"__array__": str(len(arrays) - 1)}
        if isinstance(value, np.generic):
            return value.item()
        return str(value) if isinstance(value, Path) else sorted(value)

    header = {"crowdlab-aggregator": json.dumps({"version": VERSION, **record}, default=set_aside)}
    with staged(path) as place:
        place.write_bytes(safetensors.numpy.save(arrays, header))


def read(path: PathLike) -> dict[str, Any]:
    try:
        with safetensors.safe_open(Path(path).expanduser(), "np") as file:

            def fetch(value: dict[str, Any]) -> Any:
                return file.get_tensor(value["__array__"]) if [*value] == ["__array__"] else value

            record = json.loads((file.metadata() or {})["crowdlab-aggregator"], object_hook=fetch)
    except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole saved aggregator ({error}). Give the file that `save` or "
            "`crowdlab aggregate --save-model` wrote."
        ) from None
    check_version(record.get("version"), VERSION, path)
    return record
