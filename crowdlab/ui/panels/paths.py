"""Paths as people type them into a text box."""

import glob
import os.path
from collections.abc import Iterable
from pathlib import Path

from crowdlab import datasets

# ruff: noqa: PTH110, PTH111, PTH207  (pathlib raises on overlong names and unknown users)


def typed_paths(typed: str) -> list[str]:
    """`;` parts the paths, quotes are dropped and wildcards are expanded."""
    parts = [typed] if os.path.exists(typed) else typed.split(";")
    found = []
    for part in filter(None, (part.strip().strip("\"'") for part in parts)):
        pattern = os.path.expanduser(part)
        found += [part] if os.path.exists(pattern) else sorted(glob.glob(pattern)) or [part]
    return found


def written_paths(sources: Iterable[str]) -> str:
    """The reverse, from the current folder where that is shorter."""
    return "; ".join(map(_short, sources))


def _short(source: str) -> str:
    if not Path(source).is_relative_to(Path.cwd()):
        return source
    relative = str(Path(source).relative_to(Path.cwd()))
    return f"./{relative}" if relative in datasets.NAMES else relative
