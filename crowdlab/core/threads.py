"""The one pool of threads. It is for NumPy and the kernels, which release the GIL."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from crowdlab.core.errors import InputError

if TYPE_CHECKING or sys.version_info >= (3, 12):
    unlocked_property = cached_property
else:

    class unlocked_property(cached_property):
        """Python 3.11 has one lock for all instances, so threads would wait for each other."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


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


def sum_in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    """The sum of some results, always in the items' order.

    The threads do the adding. A caller that woke for each result would hold up one of them.
    """
    queue, lock = enumerate(items), threading.Lock()
    ready: dict[int, Any] = {}
    total, added = None, 0

    def work(_: int) -> None:
        nonlocal total, added
        for number, item in queue:
            ready[number] = function(item)
            with lock:
                while added in ready:
                    total = total + ready.pop(added) if added else ready.pop(added)
                    added += 1

    try:
        list(in_threads(work, range(min(thread_count(), len(items)))))
    finally:
        list(queue)  # after Ctrl-C, the threads must find nothing more to do
    return total


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits a pool but none of its threads."""
    return ThreadPoolExecutor(threads, "crowdlab")
