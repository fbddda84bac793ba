"""Aggregate a corpus shard by shard: from disk, on a Dask cluster, or both."""

from collections import Counter
from typing import Any

from crowdlab.aggregate.auto import Auto
from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.aggregate.decode.answers import usual_spans, warn_if_empty
from crowdlab.aggregate.token_model import TokenModel
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.tags import describe_losses
from crowdlab.inference.shards import InMemory, OnCluster, OnDisk, Shards
from crowdlab.io.lines import answer_line
from crowdlab.io.replacing import replacing
from crowdlab.io.shards import ShardedCorpus, read_shard
from crowdlab.io.writing import marked
from crowdlab.storage.files import PathLike


class Notes(list[str]):
    """A consensus's notes, and how many `spans` it has."""

    spans = 0


def aggregate_shards(
    model: Aggregator,
    source: Corpus | ShardedCorpus,
    output: PathLike,
    *,
    threshold: float | None = None,
    client: Any = None,
    refit: bool = True,
    progress: Progress | None = None,
    force: bool = False,
) -> Notes:
    """Fit `model` and write its consensus as JSON Lines; return the consensus's notes.

    With a Dask `client`, the shards stay on its workers. Shards on disk each have their own model
    of attributes and links.
    """
    if not (isinstance(model, TokenModel | Auto) and model.runs_on_shards):
        raise InputError(f"{model.name} does not run on shards. Choose auto or hmm-crowd.")
    parts = shards_of(source, client)
    if refit:
        model.fit_shards(parts, progress=progress)
        if isinstance(source, Corpus):
            model.questions_.fit(source)
    losses, kept, usual = Counter[str](), 0, 0.0
    with replacing(output, force) as place, place.open("wb") as out:
        for lines, lost, spans, given in parts.map(_answer, model, threshold):
            out.write(lines)
            losses, kept, usual = losses + lost, kept + spans, usual + given
    warning = warn_if_empty(kept, usual, threshold)
    notes = Notes([*model.assumptions_, *describe_losses(losses), *warning])
    notes.spans = kept
    return notes


def shards_of(source: Corpus | ShardedCorpus, client: Any = None) -> Shards:
    if isinstance(source, ShardedCorpus):
        if client is None:
            return OnDisk(source.paths, read_shard)
        return OnCluster.of(client, source.paths, read_shard)
    parts = InMemory.split(source)
    return parts if client is None else OnCluster.of(client, parts.parts, None)


def _answer(
    corpus: Corpus, model: Aggregator, threshold: float | None
) -> tuple[bytes, Counter[str], int, float]:
    consensus = model.predict(corpus, threshold=threshold)
    lines = b"".join(answer_line(marked(unit, answer), answer) for unit, answer in consensus)
    return lines, consensus.losses, sum(map(len, consensus.spans)), usual_spans(corpus)
