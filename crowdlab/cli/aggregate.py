"""Merge the workers' judgments into one answer for each unit."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from crowdlab.cli.guard import Output
from crowdlab.cli.inputs import add_input_arguments, add_output_arguments, read_inputs, read_options
from crowdlab.cli.method import add_method_arguments, choose_model, consensus_of, progress_bar
from crowdlab.cli.project import project_with_method
from crowdlab.core.errors import InputError, counted, needs_extra

if TYPE_CHECKING:
    from crowdlab.aggregate.audit import Estimate
    from crowdlab.aggregate.base import Aggregator

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    add_output_arguments(parser)
    summary = "also write the counts and the estimated quality, as JSON"
    parser.add_argument("--summary", type=Output, metavar="FILE", help=summary)
    add = add_method_arguments(parser)
    add("--save-model", type=Output, metavar="FILE", help="also write the fitted model")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def run(args: Namespace) -> None:
    from crowdlab.io.shards import ShardedCorpus

    if args.workspace:
        _run_on_project(args)
        return
    model = choose_model(args)
    sharded = len(args.inputs) == 1 and ShardedCorpus.holds(args.inputs[0])
    plain = not (read_options(args) or args.use_gold or args.tune) and _writes_lines(args)
    if args.scheduler or (sharded and plain and model.runs_on_shards):
        _run_on_shards(args, model, sharded)
    else:
        model = _run_in_memory(args, model)
    if args.save_model:
        model.save(args.save_model)


def _run_on_project(args: Namespace) -> None:
    project = project_with_method(args)
    read_inputs(args)
    with progress_bar(project.method) as progress:
        model = project.fit(progress=progress).model
    labels = project.export(args.output, args.to)
    spans = sum(map(len, labels.spans))
    _sum_up(args, model.name, len(labels), spans, project.estimate, project.describe_quality())
    if args.save_model:
        model.save(args.save_model)


def _writes_lines(args: Namespace) -> bool:
    from crowdlab.io.writing import writer_for

    return writer_for(args.output, args.to).name == "jsonl"


def _run_in_memory(args: Namespace, model: "Aggregator") -> "Aggregator":
    from crowdlab.io import write

    corpus = read_inputs(args)
    model, consensus, estimate = consensus_of(args, corpus, model)
    write(consensus, args.output, args.to)
    for note in consensus.notes:
        log.info(note)
    checked = (args.use_gold or args.tune) and len(corpus.gold) == len(corpus)
    quality = "Every unit has its gold answer." if checked else None
    _sum_up(args, model.name, len(corpus), sum(map(len, consensus.spans)), estimate, quality)
    return model


def _sum_up(
    args: Namespace,
    method: str,
    units: int,
    spans: int,
    estimate: "Estimate | None" = None,
    quality: str | None = None,
) -> None:
    """Say what was written and how good it is, and write the same to --summary."""
    from crowdlab.aggregate.audit import describe_quality
    from crowdlab.storage.files import staged

    counts = f"{counted(spans, 'spans')} in {counted(units, 'units')}"
    log.info(f"Wrote {counts} by {method} to {args.output}.")
    log.info(quality or describe_quality(estimate))
    if args.summary:
        summary = {"method": method, "units": units, "spans": spans}
        text = json.dumps(summary | {"estimate": estimate and estimate.to_dict()}, indent=2)
        with staged(args.summary) as place:
            place.write_text(f"{text}\n", "utf-8")


def _run_on_shards(args: Namespace, model: "Aggregator", sharded: bool) -> None:
    from crowdlab.aggregate.streaming import write_shards
    from crowdlab.io.shards import ShardedCorpus

    if args.use_gold or args.tune or not _writes_lines(args):
        raise InputError(
            "A run on shards uses no gold and writes JSON Lines. Leave out --use-gold, --tune "
            "and --to, and end the output's name with .jsonl."
        )
    source = (
        ShardedCorpus(args.inputs[0]) if sharded and not read_options(args) else read_inputs(args)
    )
    with _cluster(args.scheduler) as client, progress_bar(model.name) as progress:
        refit = not args.model
        notes, spans = write_shards(
            model, source, args.output, args.threshold, client, refit, progress
        )
    for note in notes:
        log.info(note)
    _sum_up(args, model.name, len(source), spans)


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
