"""Store a corpus as Parquet shards, which aggregate reads one at a time."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from crowdlab.cli.guard import OutputFolder
from crowdlab.cli.inputs import add_input_arguments, read_inputs, read_options
from crowdlab.core.errors import counted

log = logging.getLogger(__name__)

_STREAM_FROM_BYTES = 50_000_000


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=OutputFolder, metavar="FOLDER", help="folder to write"
    )
    parser.add_argument(
        "--size", type=int, metavar="N", help="characters of text in a shard (default: 4 million)"
    )


def run(args: Namespace) -> None:
    from itertools import chain

    from crowdlab.io import iter_units
    from crowdlab.io.shards import SHARD_SIZE, ShardedCorpus

    ShardedCorpus.check_place(args.output)
    plain = args.inputs and not (read_options(args) or args.workspace)
    streamed = plain and _are_large_json_lines([*map(Path, args.inputs)])
    units = chain(*map(iter_units, args.inputs)) if streamed else read_inputs(args)
    stored = ShardedCorpus.write(units, args.output, max(args.size or SHARD_SIZE, 1))
    sizes = counted(len(stored), "units"), counted(len(stored.paths), "shards")
    log.info("Wrote %s in %s to %s.", *sizes, args.output)


def _are_large_json_lines(paths: list[Path]) -> bool:
    """Whether these are crowdlab JSON Lines files that are better not read whole."""
    from crowdlab.core.errors import InputError
    from crowdlab.io import iter_units

    try:
        large = sum(path.stat().st_size for path in paths) >= _STREAM_FROM_BYTES
        return large and all(next(iter_units(path)).judgments for path in paths)
    except (InputError, OSError, StopIteration):
        return False
