"""Parts of a corpus and where they live. The EM loop sees only `map` and `keep`."""

import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError

_SMALLEST_SHARD, _LARGEST_SHARD, _SHARDS = 50_000, 1_000_000, 8


class Shards(ABC):
    """A sequence of parts. Results always come in the parts' order, so that sums never vary."""

    @abstractmethod
    def map(self, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
        """`function(part, *args)` for each part."""

    @abstractmethod
    def keep(self, function: Callable[..., Any], *args: Any) -> "Shards":
        """The same results, left where the parts are."""


class InMemory(Shards):
    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts

    @classmethod
    def split(cls, corpus: Corpus) -> "InMemory":
        """Cut a corpus between documents, by its size alone and never by the number of threads."""
        total = int(corpus.tokens.bounds[-1])
        count = max(min(total // _SMALLEST_SHARD, _SHARDS), total // _LARGEST_SHARD, 1)
        if count == 1:
            return cls([corpus])
        passages = corpus.passages()
        inner = corpus.tokens.bounds.searchsorted(np.arange(1, count) * total // count, "right") - 1
        cuts = sorted({0, *passages.searchsorted(passages[inner]).tolist(), len(corpus)})
        return cls([corpus[low:high] for low, high in pairwise(cuts)])

    def map(self, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
        if len(self.parts) == 1:
            return iter([function(self.parts[0], *args)])
        return in_threads(lambda part: function(part, *args), self.parts)

    def keep(self, function: Callable[..., Any], *args: Any) -> "InMemory":
        return InMemory(list(self.map(function, *args)))


def thread_count() -> int:
    """CROWDLAB_THREADS, or every core that this process may use."""
    if setting := os.environ.get("CROWDLAB_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"CROWDLAB_THREADS is {setting!r}. Set it to a number from 1 up.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Like `map`, with few enough results waiting that memory stays bounded."""
    threads = thread_count()
    # A task that waited for other tasks of its own pool could wait for ever.
    if threads == 1 or threading.current_thread().name.startswith("crowdlab_"):
        yield from map(function, items)
        return
    waiting: deque[Future[Any]] = deque()
    for item in items:
        waiting.append(_pool(threads, os.getpid()).submit(function, item))
        if len(waiting) > 2 * threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits a pool but none of its threads."""
    return ThreadPoolExecutor(threads, "crowdlab")
