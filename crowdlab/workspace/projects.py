"""A workspace's projects, and the file that keeps what the user chose for each."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crowdlab import datasets
from crowdlab.core.errors import InputError
from crowdlab.core.registry import DEFAULT_METHOD
from crowdlab.storage.files import check_version, staged

VERSION = 3
FILE, BACKUP = "workspace.json", ".workspace.json.bak"
_NAME = r"\w[\w .-]{0,59}"  # it becomes part of a file's name
_SKETCH_SIZE, _HASH_LENGTH = 32, 8
TEAM = ("groups", "costs", "rounds")
"""The reading options that stay with a project until they are changed by name."""

Name = Annotated[str, Field(pattern=f"^{_NAME}$")]


class Project(BaseModel):
    """`sources` and `options` are for `crowdlab.read`, and `settings` for the method.

    `id` marks its decisions and taggers, and never changes, so that a new name moves no file.
    `threshold`, `use_gold` and `margin` are as on the command line.
    `texts` holds the lowest hashes of the texts, by which a newer export is recognised.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: Name
    sources: list[str] = []
    options: dict[str, Any] = {}
    excluded: list[str] = []
    method: str = DEFAULT_METHOD
    settings: dict[str, Any] = {}
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    use_gold: bool = False
    margin: Annotated[float, Field(ge=0, lt=1)] | None = None
    texts: str = ""

    def changed(self, **changes: Any) -> "Project":
        """With these values as the file would give them back."""
        return Project(**json.loads(json.dumps(dict(self) | changes, default=_plain)))

    def overlap(self, hashes: Collection[str]) -> float:
        """The estimated share of its texts among these, or of these among its own if greater."""
        own = set(self.texts.split())
        last = max(own) if len(own) == _SKETCH_SIZE else "g"
        comparable = {short for each in hashes if (short := each[:_HASH_LENGTH]) <= last}
        return len(own & comparable) / max(1, min(len(own), len(comparable)))


class Catalog(BaseModel):
    """The projects by name. Every notebook and command works on the `current` one."""

    model_config = ConfigDict(extra="forbid")

    version: int = VERSION
    current: str
    projects: dict[Name, Project]
    removed: dict[Name, Project] = {}

    def free_name(self, source: str) -> str:
        """A new project's name, from its first file's."""
        stem = re.sub(r"[^\w .-]+", "-", Path(source).stem).lstrip(" .-")[:50] or "project"
        return _free(stem, [*self.projects, *datasets.NAMES])

    def free_id(self, name: str) -> str:
        """A new project must not find the decisions of one that used to have its name."""
        return _free(name, [each.id for each in (*self.projects.values(), *self.removed.values())])

    def check_new_name(self, name: str, own: Sequence[str] = ()) -> None:
        if not re.fullmatch(_NAME, name):
            raise InputError(
                f"{name!r} cannot name a project. Use up to 60 letters, digits, spaces, dots and "
                "hyphens, and start with a letter or digit."
            )
        taken = {*self.projects, *datasets.NAMES}.difference(own)
        if name.casefold() in {each.casefold() for each in taken}:
            raise InputError(f"A project or dataset has the name {name!r}. Choose another.")

    def rename(self, old: str, new: str) -> None:
        project = named(self.projects, old)
        self.check_new_name(new, own=[old, *set(project.sources).difference(self.projects)])
        self.projects = {new if name == old else name: each for name, each in self.projects.items()}
        self.current = new if self.current == old else self.current

    def remove(self, name: str) -> None:
        self.removed[_free(name, self.removed)] = named(self.projects, name)
        del self.projects[name]
        if not self.projects:
            self.projects["sample"] = Project(id=self.free_id("sample"), sources=["sample"])
        self.current = [*self.projects][-1] if self.current == name else self.current

    def restore(self, name: str) -> None:
        self.current = _free(name, self.projects)
        self.projects[self.current] = named(self.removed, name)
        del self.removed[name]


def named(projects: Mapping[str, Project], name: str) -> Project:
    if name not in projects:
        raise InputError(f"There is no project {name!r}. Choose one of: {', '.join(projects)}.")
    return projects[name]


def sketch(hashes: Collection[str]) -> str:
    """The value of `Project.texts` for the texts with these hashes."""
    return " ".join(sorted({each[:_HASH_LENGTH] for each in hashes})[:_SKETCH_SIZE])


def decisions_file(folder: Path, project_id: str) -> Path:
    return folder / f"decisions-{project_id}.sqlite"


def read_catalog(folder: Path) -> Catalog:
    path = next(filter(Path.exists, (folder / FILE, folder / BACKUP)), None)
    if path is None:
        return _from_decisions(folder)
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored["version"], VERSION, path)
        if stored["version"] < 2:
            stored = _from_version_1(stored, folder)
        catalog = Catalog(**(_from_version_2(stored) if stored["version"] < 3 else stored))
        if catalog.current not in catalog.projects:
            raise ValueError("bad current")
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        what = error
        if isinstance(error, ValidationError):
            what = ValueError("bad " + ".".join(map(str, error.errors()[0]["loc"])))
        raise InputError(
            f"{path} is damaged ({what}). Mend it, or delete it: crowdlab then goes back to its "
            "last good copy, or else asks for your export again. Your decisions stay."
        ) from None
    return catalog


def write_catalog(catalog: Catalog, folder: Path) -> None:
    for name in (BACKUP, FILE):
        with staged(folder / name) as place:
            place.write_text(json.dumps(catalog.model_dump(), indent=2) + "\n", "utf-8")


@contextmanager
def editing_catalog(folder: Path) -> Iterator[Catalog]:
    """The catalog as it is now, to change. No other notebook can write until the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{FILE}.lock"):
        catalog = read_catalog(folder)
        yield catalog
        write_catalog(catalog, folder)


def _from_decisions(folder: Path) -> Catalog:
    """A new workspace, or one that has lost its file. There each file of decisions is a project
    that waits for its export, and the sample must not pass for the user's data."""
    files = sorted(folder.glob(decisions_file(folder, "*").name), key=lambda f: f.stat().st_mtime)
    names = ["sample", *(file.stem.partition("-")[2] for file in files)]
    projects = {
        name: Project(id=name, sources=[name] * (name in datasets.NAMES))
        for name in names
        if re.fullmatch(_NAME, name)
    }
    return Catalog(current=[*projects][-1], projects=projects)


def _from_version_1(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It had a project for each dataset and one, "own", for all files, and knew only the sources
    of the current one."""
    old = Project(
        id="own",
        **{name: stored[name] for name in ("sources", "options", "method") if name in stored},
    )
    sources, excluded = old.sources or ["sample"], stored.get("excluded", {})
    current = sources[0] if sources[0] in datasets.NAMES and len(sources) == 1 else "own"
    projects = {
        name: {"sources": [name] * (name != "own"), "method": old.method}
        | {"excluded": excluded.get(name, [])}
        for name in ("own", *datasets.NAMES)
        if name == current or excluded.get(name) or decisions_file(folder, name).exists()
    }
    projects[current] |= {"sources": sources, "options": old.options}
    return {"version": 2, "current": current, "projects": projects}


def _from_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    """A project's files went by its name."""
    projects = {name: each | {"id": name} for name, each in stored["projects"].items()}
    return stored | {"version": 3, "projects": projects}


def _free(stem: str, names: Iterable[str]) -> str:
    """The stem, with a number if it is among the names. Some disks ignore case."""
    taken = {name.casefold() for name in names}
    tries = (stem if number == 1 else f"{stem[:55]}-{number}" for number in count(1))
    return next(name for name in tries if name.casefold() not in taken)


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
