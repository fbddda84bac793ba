"""A corpus as a folder of Parquet shards, for when it does not fit in memory."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import orjson

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Unit
from crowdlab.io.counting import squeeze
from crowdlab.io.lines import iter_units, parse_unit, unit_line
from crowdlab.storage.files import PathLike, check_version, staged

VERSION = 1
MANIFEST = "_crowdlab-shards.json"  # Parquet readers pass over names that start with _
SHARD_SIZE = 4_000_000
STREAM_FROM_BYTES = 50_000_000

_OWN_FILE = re.compile(rf"{re.escape(MANIFEST)}|shard-\d{{6}}\.parquet")
_COLUMNS = ("id", "doc", "text")
_STORED = [*_COLUMNS, "record"]


class ShardedCorpus:
    """A row is a unit: `id`, `doc`, `text`, and the rest of its JSON line as `record`."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().resolve()
        try:
            manifest = orjson.loads((self.folder / MANIFEST).read_bytes())
            check_version(manifest["version"], VERSION, folder)
            self.paths = [self.folder / _shard_name(n) for n in range(manifest["shards"])]
            self.n_units = int(manifest["units"])
        except (OSError, orjson.JSONDecodeError, KeyError, TypeError):
            raise InputError(
                f"{folder} has no readable {MANIFEST}. Make the folder with `crowdlab shard`."
            ) from None

    def __iter__(self) -> Iterator[Unit]:
        for path in self.paths:
            yield from read_shard(path)

    def __len__(self) -> int:
        return self.n_units

    def __repr__(self) -> str:
        return (
            f"<ShardedCorpus {self.folder.name!r}: {len(self):,} texts, {len(self.paths):,} shards>"
        )

    @staticmethod
    def holds(path: PathLike) -> bool:
        return (Path(path).expanduser() / MANIFEST).is_file()

    @staticmethod
    def check_place(folder: PathLike) -> None:
        """Raise InputError if storing shards there would replace anything but earlier shards."""
        path = Path(folder).expanduser()
        if path.is_file():
            raise InputError(f"{folder} is a file, and shards are a folder. Choose another name.")
        for each in path.iterdir() if path.is_dir() else ():
            if not (ShardedCorpus.holds(path) and _OWN_FILE.fullmatch(each.name)):
                raise InputError(
                    f"{folder} already holds files, such as {each.name}, that are not crowdlab's "
                    "shards. Choose another name."
                )

    @classmethod
    def write(
        cls, units: Iterable[Unit], folder: PathLike, size: int = SHARD_SIZE
    ) -> "ShardedCorpus":
        """Store units, which may come from a generator, in shards of about `size` characters."""
        import pyarrow as pa  # slow to import, and every aggregate asks whether its input is shards
        import pyarrow.parquet as pq

        schema, ids = pa.schema([(name, pa.large_string()) for name in _STORED]), set[str]()
        cls.check_place(folder)
        with staged(folder, replace_folder=True) as place:
            place.mkdir()
            n_shards = 0
            for batch in _batches(units, size):
                for unit in batch:
                    unit.check()
                    if unit.id in ids:
                        raise InputError(
                            f"two texts have the id {unit.id!r}. Give each its own id."
                        )
                    ids.add(unit.id)
                table = pa.Table.from_pylist([*map(_row, batch)], schema)
                pq.write_table(table, place / _shard_name(n_shards), compression="zstd")
                n_shards += 1
            if not ids:
                raise InputError(f"There are no texts to store in {folder}. Check the input.")
            manifest = {"version": VERSION, "shards": n_shards, "units": len(ids)}
            (place / MANIFEST).write_bytes(orjson.dumps(manifest))
        return cls(folder)


def can_stream(paths: Sequence[PathLike]) -> bool:
    """Whether these are large files of crowdlab JSON Lines, of which no two share a unit.

    Annotators' files of the same texts have to be read whole, which matches their units.
    """
    try:
        if sum(Path(path).stat().st_size for path in paths) < STREAM_FROM_BYTES:
            return False
        if not all(next(iter_units(path)).judgments for path in paths):
            return False
        seen: set[int] = set()
        for path in paths if len(paths) > 1 else ():
            keys = {hash(key) for u in iter_units(path) for key in (u.id, (squeeze(u.text),))}
            if not seen.isdisjoint(keys):
                return False
            seen |= keys
    except (InputError, OSError, StopIteration):
        return False
    return True


def read_shard(path: Path) -> Corpus:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        rows = pq.ParquetFile(path).read(_STORED, use_threads=False).to_pylist()
        records = [orjson.loads(row.pop("record")) | row for row in rows]
    except (OSError, pa.ArrowException, orjson.JSONDecodeError, KeyError, TypeError):
        raise InputError(
            f"{path} is missing or damaged. Run `crowdlab shard` again; on a cluster, put the "
            "folder where every worker sees it under this path."
        ) from None
    with located(path):
        return Corpus(map(parse_unit, records), name=path.name)


def _shard_name(number: int) -> str:
    return f"shard-{number:06}.parquet"


def _row(unit: Unit) -> dict[str, object]:
    record = orjson.loads(unit_line(unit))
    return {name: record.pop(name, None) for name in _COLUMNS} | {"record": orjson.dumps(record)}


def _batches(units: Iterable[Unit], size: int) -> Iterator[list[Unit]]:
    """A shard ends between documents, unless one document alone would overfill it."""
    batch: list[Unit] = []
    filled = 0
    for doc, group in groupby(units, key=lambda unit: unit.doc):
        for number, unit in enumerate(group):
            if filled >= (size if doc is None or number == 0 else 2 * size):
                yield batch
                batch, filled = [], 0
            batch.append(unit)
            filled += len(unit.text) + 1
    if batch:
        yield batch
