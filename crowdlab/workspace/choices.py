"""What the user chose, and the file that keeps it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from crowdlab import datasets
from crowdlab.core.errors import InputError
from crowdlab.core.registry import DEFAULT_METHOD
from crowdlab.storage.files import check_version, staged

VERSION = 1
OWN_DATA = "own"


@dataclass(frozen=True)
class Choices:
    """`sources` and `options` are for `crowdlab.read`. `excluded` lists workers by `subject`."""

    sources: list[str] = field(default_factory=lambda: ["sample"])
    options: dict[str, Any] = field(default_factory=dict)
    method: str = DEFAULT_METHOD
    excluded: dict[str, list[str]] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        """A dataset's name, or OWN_DATA for any files: a newer export inherits the older one's
        exclusions and decisions, and trying the sample disturbs neither."""
        first, *others = self.sources
        return first if first in datasets.NAMES and not others else OWN_DATA


def read_choices(path: Path) -> Choices:
    if not path.exists():
        return Choices()
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored.pop("version"), VERSION, path)
        choices = Choices(**stored)
        for name, usual in asdict(Choices()).items():
            if not isinstance(getattr(choices, name), type(usual)) or not choices.sources:
                raise TypeError(f"bad {name}")
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it and choose your data again: your decisions "
            "are in another file."
        ) from None
    return choices


def update_choices(path: Path, **changes: Any) -> None:
    """Write only what changed, so that two open notebooks do not undo each other's choices."""
    stored = {"version": VERSION, **asdict(replace(read_choices(path), **changes))}
    with staged(path) as place:
        place.write_text(json.dumps(stored, indent=2) + "\n", "utf-8")
