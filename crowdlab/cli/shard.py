"""`crowdlab shard`."""

import logging
from itertools import chain
from typing import Annotated

from crowdlab.cli.data import OUT, Data
from crowdlab.cli.guard import OwnFolder
from crowdlab.core.errors import counted
from crowdlab.io.lines import iter_units
from crowdlab.io.shards import SHARD_SIZE, ShardedCorpus, can_stream

log = logging.getLogger(__name__)


def run(data: Data = Data(), *, output: Annotated[OwnFolder, OUT], size: int = SHARD_SIZE) -> None:
    """
    Args:
        size: Characters of text in a shard (default: 4 million).
    """
    ShardedCorpus.check_place(output)
    plain = not (data.options or data.workspace)
    units = (
        chain(*map(iter_units, data.inputs)) if plain and can_stream(data.inputs) else data.read()
    )
    stored = ShardedCorpus.write(units, output, max(size, 1))
    sizes = counted(len(stored), "texts"), counted(len(stored.paths), "shards")
    log.info("Wrote %s in %s to %s.", *sizes, output)
