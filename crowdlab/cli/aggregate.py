"""Merge the workers' judgments into one answer for each unit."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from crowdlab.cli.guard import Output
from crowdlab.cli.inputs import add_input_arguments, add_output_arguments, read_inputs, read_options
from crowdlab.cli.project import project_with_method
from crowdlab.core import registry
from crowdlab.core.errors import InputError, counted, needs_extra

if TYPE_CHECKING:
    from crowdlab.aggregate.base import Aggregator

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    add_output_arguments(parser)
    add = parser.add_argument_group("method").add_argument
    methods = f"%(choices)s (default: {registry.DEFAULT_METHOD})"
    add("--method", choices=registry.METHODS, metavar="NAME", help=methods)
    add("--threshold", type=float, metavar="X", help="keep the spans with at least this confidence")
    add("--use-gold", action="store_true", help="learn from the gold units, and calibrate on them")
    add("--tune", action="store_true", help="as --use-gold, and choose settings on them too")
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--abstaining", **many, metavar="WORKER", help="this worker's silence is no evidence")
    add("--set", **many, metavar="NAME=VALUE", help="a setting of the method, such as max_iter=5")
    add("--save-model", type=Output, metavar="FILE", help="also write the fitted model")
    add("--model", metavar="FILE", help="apply a saved model instead of fitting one")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def run(args: Namespace) -> None:
    from crowdlab.core.settings import check_threshold
    from crowdlab.io.shards import ShardedCorpus

    if args.workspace:
        _run_on_project(args)
        return
    check_threshold(args.threshold)  # before the fit, which may be long
    model = _choose_model(args)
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
    with _progress_bar(project.method) as progress:
        model = project.fit(progress=progress).model
    labels = project.export(args.output, args.to)
    spans = counted(sum(map(len, labels.spans)), "spans")
    log.info(f"Wrote {spans} in {counted(len(labels), 'units')} by {model.name} to {args.output}.")
    if args.save_model:
        model.save(args.save_model)


def _writes_lines(args: Namespace) -> bool:
    from crowdlab.io.writing import writer_for

    return writer_for(args.output, args.to).name == "jsonl"


def _choose_model(args: Namespace) -> "Aggregator":
    from crowdlab.aggregate.base import Aggregator
    from crowdlab.core.settings import parse_settings, settings_of

    if args.model:
        if args.method or args.set or args.abstaining or args.tune:
            raise InputError("--model is fitted already. Leave out --method and its settings.")
        return Aggregator.load(args.model)
    kind = registry.find(args.method or registry.DEFAULT_METHOD, registry.METHODS)
    settings = parse_settings(kind, args.set)
    if args.abstaining:
        if "abstaining" not in settings_of(kind):
            raise InputError(f"{kind.name} takes no --abstaining. Choose auto or majority.")
        settings["abstaining"] = args.abstaining
    return kind(**settings)


def _run_in_memory(args: Namespace, model: "Aggregator") -> "Aggregator":
    from crowdlab.io import write

    corpus = read_inputs(args)
    known = corpus.gold if args.use_gold or args.tune else {}
    if (args.use_gold or args.tune) and not known:
        raise InputError(f"{corpus.name} has no gold to use. Add it with --gold.")
    if args.tune:
        from crowdlab.aggregate.tuning import tune

        with _progress_bar("tuning") as progress:
            model, _ = tune(model, corpus, known, progress=progress)
        log.info(f"Cross-validation on {len(known):,} gold units chose {model!r}.")
    if not args.model:
        with _progress_bar(model.name) as progress:
            # Trust is by definition measured on gold, so choosing that vote offers the gold.
            offered = corpus.gold if model.name == "trust-vote" else known
            model.fit(corpus, known=offered, progress=progress)
    consensus = model.predict(corpus, known=known, threshold=args.threshold)
    write(consensus, args.output, args.to)
    for note in consensus.notes:
        log.info(note)
    spans = counted(sum(map(len, consensus.spans)), "spans")
    log.info(f"Wrote {spans} in {counted(len(corpus), 'units')} by {model.name} to {args.output}.")
    return model


def _run_on_shards(args: Namespace, model: "Aggregator", sharded: bool) -> None:
    from crowdlab.aggregate.streaming import aggregate_shards
    from crowdlab.io.shards import ShardedCorpus

    if args.use_gold or args.tune or not _writes_lines(args):
        raise InputError(
            "A run on shards uses no gold and writes JSON Lines. Leave out --use-gold, --tune "
            "and --to, and end the output's name with .jsonl."
        )
    source = (
        ShardedCorpus(args.inputs[0]) if sharded and not read_options(args) else read_inputs(args)
    )
    with _cluster(args.scheduler) as client, _progress_bar(model.name) as progress:
        options = {"threshold": args.threshold, "client": client, "refit": not args.model}
        notes = aggregate_shards(model, source, args.output, progress=progress, **options)
    for note in notes:
        log.info(note)
    log.info(f"Wrote {counted(len(source), 'units')} by {model.name} to {args.output}.")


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


@contextmanager
def _progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(desc=title, disable=None, leave=False, delay=1) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
