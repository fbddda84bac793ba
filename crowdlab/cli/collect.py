"""Create, serve and export an annotation job."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdlab import registry
from crowdlab.cli.inputs import add_input_arguments, add_output_arguments, read_inputs
from crowdlab.errors import InputError, needs_extra

if TYPE_CHECKING:
    from crowdlab.collect.job import Job

log = logging.getLogger(__name__)

_PORT = 8866
_SETTINGS = {
    "judgments": (int, "for each task (default: 5)"),
    "gold_share": (float, "the share of units that are hidden gold (default: 0.2)"),
    "empty_share": (float, "leave out empty gold units beyond this share (default: keep all)"),
    "min_tokens": (int, "the least size of a unit that is cut from a document (default: 50)"),
    "training_units": (int, "gold units set aside for training (default: 10)"),
    "lease_minutes": (float, "until an unanswered task is queued again (default: 30)"),
    "seed": (int, "for a repeatable job; whoever knows it can tell where the gold falls"),
}
_RULES = {
    "countries": (str, "admit only annotators listed with one of these, as in AU,CA,GB,US"),
    "quiz_tries": (int, "(default: 2)"),
    "training": (int, "training units to get right (default: 4)"),
    "min_trust": (float, "warn below this share of hidden gold matched (default: 0.5)"),
    "chances": (int, "hidden gold units in which to recover from a warning (default: 2)"),
    "min_checks": (int, "hidden gold units before a warning is possible (default: 1)"),
}


def configure(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(metavar="STEP", required=True)

    def step(name: str, action: Callable[[Namespace], None], job: bool = True) -> ArgumentParser:
        command = steps.add_parser(name, help=action.__doc__, description=action.__doc__)
        command.set_defaults(step=action)
        if job:
            command.add_argument("job", metavar="JOB", help="the job's file")
        return command

    step("schema", _schema, job=False)

    create = step("create", _create, job=False)
    add_input_arguments(create)
    create.add_argument("-o", "--output", required=True, metavar="JOB", help="the job's new file")
    asked = create.add_mutually_exclusive_group()
    asked.add_argument("--schema", metavar="FILE", help="a TOML file, or `medication`")
    asked.add_argument("--labels", metavar="A,B", help="just these labels (default: the input's)")
    create.add_argument("--mode", choices=("annotate", "correct", "link"), default="annotate")
    _add_options(create, "settings", _SETTINGS)
    _add_options(create, "quality control", _RULES)

    invite = step("invite", _invite)
    invite.add_argument("names", nargs="*", metavar="NAME")
    invite.add_argument("--country", help="of the people named")
    invite.add_argument("--roster", metavar="CSV", help="a file with the columns name and country")
    invite.add_argument("--renew", action="store_true", help="replace their links with new ones")
    invite.add_argument("--url", default=f"http://127.0.0.1:{_PORT}", help="as for serve")

    serve = step("serve", _serve)
    serve.add_argument("--host", default="127.0.0.1", help="to listen on (default: loopback)")
    serve.add_argument("--port", type=int, default=_PORT, help=f"(default: {_PORT})")
    serve.add_argument("--url", help="how annotators reach the server, if by a name or a proxy")

    _add_round(step("status", _status))
    step("block", _block).add_argument("name", metavar="NAME")

    start = step("round", _round)
    start.add_argument("mode", choices=("correct", "link"))
    start.add_argument("--judgments", type=int, metavar="N", help="for each task")
    start.add_argument("--units", type=int, metavar="N", help="correct only so many, at random")
    start.add_argument("--force", action="store_true", help="close an unfinished round")
    _add_method(start)

    export = step("export", _export)
    add_output_arguments(export)
    export.add_argument(
        "--what",
        choices=("consensus", "unit-consensus", "judgments", "all-judgments", "hidden-gold"),
        default="consensus",
        help="consensus (the default) is on the input's texts, and the rest on the job's units; "
        "all-judgments includes those of blocked annotators",
    )
    _add_method(export)
    _add_round(export)

    tasks = step("tasks", _tasks)
    tasks.add_argument("platform", choices=("label-studio", "mturk"))
    tasks.add_argument("-o", "--output", required=True, metavar="OUT")
    _add_round(tasks)

    replay = step("replay", _replay, job=False)
    add_input_arguments(replay)
    add_output_arguments(replay)
    replay.add_argument("--roster", metavar="CSV", help="a file with the columns name and country")
    rules = {name: _RULES[name] for name in ("countries", "min_trust", "chances", "min_checks")}
    _add_options(replay, "quality control", rules)


def run(args: Namespace) -> None:
    args.step(args)


def _add_options(parser: ArgumentParser, title: str, options: dict[str, Any]) -> None:
    group = parser.add_argument_group(title)
    for name, (kind, meaning) in options.items():
        metavar = {int: "N", float: "X", str: "A,B"}[kind]
        group.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=meaning)


def _add_method(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        choices=registry.METHODS,
        default="simple-vote",
        metavar="NAME",
        help="as for aggregate (default: simple-vote)",
    )
    parser.add_argument("--threshold", type=float, metavar="X", help="(default: the method's)")


def _add_round(parser: ArgumentParser) -> None:
    parser.add_argument("--round", type=int, metavar="N", help="(default: the latest)")


def _given(args: Namespace, options: dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in options if getattr(args, name, None) is not None}


def _open(args: Namespace) -> "Job":
    """The job, which no output may take the place of."""
    from crowdlab.collect.job import Job

    job = Job(args.job)
    output = Path(getattr(args, "output", "")).expanduser()
    if output.is_file() and output.samefile(job.store.path):
        raise InputError(f"{args.output} is the job itself. Choose another output.")
    return job


def _schema(args: Namespace) -> None:
    """Print the medication schema, to start your own from."""
    from crowdlab.collect.schema import MEDICATION

    sys.stdout.buffer.write(MEDICATION.read_bytes())


def _create(args: Namespace) -> None:
    """Prepare a job from texts, and from gold for some of them."""
    from crowdlab.collect import Rules, Schema, Settings, create_job

    settings = Settings(**_given(args, _SETTINGS), rules=Rules(**_given(args, _RULES)))
    schema = Schema.load(args.schema) if args.schema else None
    corpus = read_inputs(args, annotations=args.mode == "correct")
    if schema is None:
        schema = Schema.infer(corpus, filter(None, map(str.strip, (args.labels or "").split(","))))
        log.info("Without --schema, annotators get no definitions, examples or quiz.")
    with create_job(args.output, corpus, schema, settings, mode=args.mode) as job:
        log.info(f"{job.summary()}\nNext: crowdlab collect invite {args.output} NAME...")


def _invite(args: Namespace) -> None:
    """Add annotators, and print their personal links."""
    from crowdlab.collect.roster import link, read_roster

    people = (read_roster(args.roster) if args.roster else {}) | dict.fromkeys(
        args.names, args.country
    )
    if not people:
        raise InputError("Nobody is named. Give names, or --roster.")
    with _open(args) as job:
        for name, country in people.items():
            invited = job.roster.invite(name, country, renew=args.renew)
            print(invited.name, link(args.url, invited.key), sep="\t")
            if not job.settings.rules.admits(invited.country):
                allowed = ", ".join(job.settings.rules.countries)
                log.warning(
                    f"{name} will be refused: the job admits only {allowed}. See --country."
                )


def _serve(args: Namespace) -> None:
    """Serve the job to its annotators until interrupted."""
    from crowdlab.collect.roster import link

    with needs_extra("collect"):
        from crowdlab.ui.collect.gate import Address
        from crowdlab.ui.collect.server import serve

    address = Address.of(args.host, args.port, args.url)

    def announce() -> None:
        log.info(f"{job.summary()}\nServing on {args.host}, port {args.port}. Ctrl+C stops.")
        if advice := job.shortage():
            log.warning(advice)
        for each in job.roster.all():
            if not each.blocked:
                print(each.name, link(address.url, each.key), sep="\t", flush=True)

    with _open(args) as job:
        serve(job, address, announce)


def _status(args: Namespace) -> None:
    """Print the progress, and where each annotator stands."""
    from crowdlab.collect import Figures

    with _open(args) as job:
        figures = Figures(job, args.round)
        print(job.summary(args.round))
        print("Annotators:", ", ".join(f"{n:,} {what}" for what, n in figures.funnel().items()))
        workers = figures.workers()[["stage", "judgments", "checked", "trust"]]
        if len(workers):
            print(workers.reset_index().to_string(index=False, na_rep="-", float_format="%.2f"))
        if advice := job.shortage():
            log.warning(advice)


def _block(args: Namespace) -> None:
    """Block an annotator for good, and queue their tasks again."""
    with _open(args) as job:
        job.roster.block(args.name)
        log.info(job.summary())


def _round(args: Namespace) -> None:
    """Open a round that corrects or links the result so far."""
    from crowdlab.collect import start_round

    names = ("judgments", "units", "method", "threshold", "force")
    with _open(args) as job:
        start_round(job, args.mode, **{name: getattr(args, name) for name in names})
        log.info(job.summary())


def _export(args: Namespace) -> None:
    """Write the consensus, the judgments or the hidden gold."""
    from crowdlab import io
    from crowdlab.collect import job_consensus, join_documents

    with _open(args) as job:
        if args.what == "hidden-gold":
            result: Any = job.hidden_gold()
        elif args.what.endswith("judgments"):
            result = job.corpus(args.round, excluded=args.what == "all-judgments")
        else:
            result = job_consensus(job, args.method, threshold=args.threshold, round=args.round)
            for note in result.notes:
                log.warning(note)
            result = join_documents(result) if args.what == "consensus" else result
        if wanted := job.wanted(args.round):
            log.warning(f"The round is unfinished: it lacks {wanted:,} judgments.")
        io.write(result, args.output, args.to)
        log.info(f"Wrote {len(result):,} texts to {args.output}.")


def _tasks(args: Namespace) -> None:
    """Write a round's tasks for Label Studio, or as an MTurk batch."""
    from crowdlab.collect.platforms import write_tasks

    with _open(args) as job:
        count = write_tasks(job, args.output, args.platform, args.round)
        log.info(f"Wrote {count:,} tasks to {args.output}.")


def _replay(args: Namespace) -> None:
    """Run quality control over judgments from elsewhere, and write those that stand."""
    from crowdlab import io
    from crowdlab.collect import Rules, replay
    from crowdlab.collect.roster import read_roster

    corpus, countries = read_inputs(args), read_roster(args.roster) if args.roster else None
    result = replay(corpus, corpus.gold, Rules(training=0, **_given(args, _RULES)), countries)
    io.write(result.corpus, args.output, args.to)
    workers = result.workers[["stage", "checked", "trust"]].reset_index()
    print(workers.to_string(index=False, na_rep="-", float_format="%.2f"))
    kept, given = (each.counts()["judgments"] for each in (result.corpus, corpus))
    log.info(f"Wrote {kept:,} of {given:,} judgments to {args.output}.")
