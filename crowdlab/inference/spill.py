"""Shards that stay on disk, so that memory holds only those being worked on."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crowdlab.inference.packing import Shard
from crowdlab.inference.shards import Shards, in_threads


class OnDisk(Shards):
    """Parts that `load` reads from `paths` each time they are needed."""

    def __init__(self, paths: Sequence[Path], load: Callable[[Path], Any]) -> None:
        self.paths, self.load = paths, load
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def map(self, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
        return in_threads(lambda path: function(self.load(path), *args), self.paths)

    def keep(self, function: Callable[..., Shard], *args: Any) -> "OnDisk":
        """The packed shards go to a temporary folder, which lasts as long as the result."""
        folder = tempfile.TemporaryDirectory(prefix="crowdlab-", ignore_cleanup_errors=True)
        kept = OnDisk([Path(folder.name, f"{n}.npz") for n in range(len(self.paths))], _load)
        kept._folder = folder
        for path, shard in zip(kept.paths, self.map(function, *args), strict=True):
            np.savez(path, **{name: a for name, a in vars(shard).items() if a is not None})
        return kept


def _load(path: Path) -> Shard:
    with np.load(path) as arrays:
        return Shard(**arrays)
