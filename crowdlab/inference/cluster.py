"""Shards that stay on the workers of a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from crowdlab.inference.shards import Shards


class OnCluster(Shards):
    """Each part is a task's result, never scattered data: Dask remakes it if its worker dies."""

    def __init__(self, client: Any, parts: Sequence[Any]) -> None:
        self.client, self.parts = client, parts

    @classmethod
    def of(
        cls, client: Any, sources: Sequence[Any], load: Callable[[Any], Any] | None
    ) -> "OnCluster":
        """The parts that `load` makes of `sources`, or the sources themselves.

        Loaded parts are dropped after each use, so that a worker holds only packed shards.
        """
        return cls(client, [(_send(client, source), load) for source in sources])

    def map(self, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
        results = deque(self._submit(function, args))
        while results:
            yield results.popleft().result()

    def keep(self, function: Callable[..., Any], *args: Any) -> "OnCluster":
        return OnCluster(self.client, [(part, None) for part in self._submit(function, args)])

    def _submit(self, function: Callable[..., Any], args: tuple[Any, ...]) -> list[Any]:
        call = _send(self.client, (function, args))  # travels once a worker, not once a shard
        return [self.client.submit(_apply, call, *part, pure=False) for part in self.parts]


class _Parcel:
    """Hides a value from Dask, which would search its lists and tuples for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _send(client: Any, value: Any) -> Any:
    return client.submit(_unwrap, _Parcel(value), pure=False)


def _unwrap(parcel: _Parcel) -> Any:
    return parcel.value


def _apply(call: tuple[Any, ...], part: Any, load: Callable[[Any], Any] | None) -> Any:
    function, args = call
    return function(load(part) if load else part, *args)
