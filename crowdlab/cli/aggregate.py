"""`crowdlab aggregate`: of a project, of data in memory, or shard by shard."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from cyclopts import Parameter

import crowdlab
from crowdlab.cli.data import Data, Target
from crowdlab.cli.guard import OwnFile
from crowdlab.cli.method import Method, progress_bar
from crowdlab.core.errors import InputError, counted, needs_extra
from crowdlab.io.shards import ShardedCorpus
from crowdlab.io.writing import writer_for
from crowdlab.storage.files import staged

log = logging.getLogger(__name__)


def run(
    data: Data = Data(),
    *,
    target: Target,
    method: Method = Method(),
    summary: Annotated[OwnFile | None, Parameter(metavar="FILE")] = None,
    save_model: Annotated[OwnFile | None, Parameter(metavar="FILE")] = None,
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
) -> None:
    """
    Args:
        summary: Also write the counts and the estimated quality, as JSON.
        save_model: Also write the fitted model.
        scheduler: Run on the Dask cluster with this scheduler.
    """
    from crowdlab.aggregate.audit import describe_quality

    streams = not method.learns_from_gold and writer_for(target.output, target.to).name == "jsonl"
    if scheduler and (data.workspace or not streams):
        raise InputError(
            "A run on shards uses no gold and writes JSON Lines. Leave out --workspace, "
            "--use-gold, --tune and --to, and end the output's name with .jsonl."
        )
    stored = len(data.inputs) == 1 and not data.options and ShardedCorpus.holds(data.inputs[0])
    notes, labels, estimate, quality = [], None, None, None
    if data.workspace:
        project = method.project(data)
        with progress_bar(project.method) as progress:
            model = project.fit(progress=progress).model
        labels = project.export(target.output, target.to, force=target.force)
        units, spans = len(labels), sum(map(len, labels.spans))
        estimate, quality = project.estimate, project.describe_quality()
    elif ((model := method.choose()).runs_on_shards and stored and streams) or scheduler:
        source = ShardedCorpus(data.inputs[0]) if stored else data.read()
        with _cluster(scheduler) as client, progress_bar(model.name) as progress:
            notes = crowdlab.aggregate_shards(
                model,
                source,
                target.output,
                threshold=method.threshold,
                client=client,
                refit=not method.model,
                progress=progress,
                force=target.force,
            )
        units, spans = len(source), notes.spans
    else:
        corpus = data.read()
        model, labels, estimate = method.answer(model, corpus)
        target.write(labels)
        notes, units, spans = labels.notes, len(labels), sum(map(len, labels.spans))
        if method.learns_from_gold and len(corpus.gold) == len(corpus):
            quality = "Every text has its gold answer."

    counts = f"{counted(spans, 'spans')} in {counted(units, 'texts')}"
    if labelled := sum(map(bool, labels.attributes if labels else ())):
        counts += f", and labels of {counted(labelled, 'whole texts')},"
    wrote = f"Wrote {counts} by {model.name} to {target.output}."
    log.info("\n".join([*notes, wrote, quality or describe_quality(estimate)]))
    if summary:
        figures = {"method": model.name, "units": units, "spans": spans}
        text = json.dumps(figures | {"estimate": estimate and estimate.to_dict()}, indent=2)
        with staged(summary) as place:
            place.write_text(f"{text}\n", "utf-8")
    if save_model:
        model.save(save_model)


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from None
    with client:
        if not client.nthreads():
            log.info(f"Waiting for a worker. Start one with: dask worker {address}")
        try:
            yield client
        except Exception:
            if client.status == "running" and not client.scheduler_comm.closed():
                raise
            raise InputError(
                f"The Dask scheduler at {address} was lost. Start it again, and repeat the command."
            ) from None
