"""What each step of `crowdlab collect` does. Its docstring is its help."""

import logging
import sys
from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from crowdlab.cli.inputs import read_inputs
from crowdlab.core.errors import InputError, counted, needs_extra

if TYPE_CHECKING:
    from crowdlab.collect.job import Job

log = logging.getLogger(__name__)


def _given(args: Namespace, settings: type) -> dict[str, Any]:
    """The options that the user gave for the fields of a dataclass."""
    values = {field.name: getattr(args, field.name, None) for field in fields(settings)}
    return {name: value for name, value in values.items() if value is not None}


def _open(args: Namespace) -> "Job":
    from crowdlab.collect.job import Job

    return Job(args.job)


def _advise(*advice: str | None) -> None:
    for each in filter(None, advice):
        log.warning(each)


def schema(args: Namespace) -> None:
    """Print the medication schema, to start your own from."""
    from crowdlab.collect.schema import MEDICATION

    sys.stdout.buffer.write(MEDICATION.read_bytes())


def create(args: Namespace) -> None:
    """Prepare a job from texts, and from gold for some of them."""
    from crowdlab.collect import Rules, Schema, Settings, create_job

    settings = Settings(**_given(args, Settings), rules=Rules(**_given(args, Rules)))
    asked = Schema.load(args.schema) if args.schema else None
    corpus = read_inputs(args, annotations=args.mode == "correct")
    if asked is None:
        asked = Schema.infer(corpus, filter(None, map(str.strip, (args.labels or "").split(","))))
        log.info("Without --schema, annotators get no definitions, examples or quiz.")
    with create_job(args.output, corpus, asked, settings, mode=args.mode) as job:
        log.info(job.summary())
        people = counted(settings.judgments, "annotators")
        log.info(f"Next, invite at least {people}: crowdlab collect invite {args.output} NAME...")


def invite(args: Namespace) -> None:
    """Add annotators, and print their personal links."""
    from crowdlab.collect.roster import link, read_roster

    people = (read_roster(args.roster) if args.roster else {}) | dict.fromkeys(
        args.names, args.country
    )
    if not people:
        raise InputError("Nobody is named. Give names, or --roster.")
    with _open(args) as job:
        for invited in job.roster.invite_all(people, renew=args.renew):
            print(invited.name, link(args.url, invited.key), sep="\t")
            if not job.settings.rules.admits(invited.country):
                allowed = ", ".join(job.settings.rules.countries)
                log.warning(
                    f"{invited.name} will be refused: the job admits only {allowed}. See --country."
                )
        _advise(job.shortage())


def serve(args: Namespace) -> None:
    """Serve the job to its annotators until interrupted."""
    from crowdlab.collect.roster import link

    with needs_extra("collect"):
        from crowdlab.serve.gate import Address
        from crowdlab.serve.server import serve_job

    address = Address.of(args.host, args.port, args.url)

    def announce() -> None:
        log.info(f"{job.summary()}\nServing on {args.host}, port {args.port}. Ctrl+C stops.")
        _advise(job.shortage(), job.weak_checks())
        for each in job.roster.all():
            if not each.blocked:
                print(each.name, link(address.url, each.key), sep="\t", flush=True)

    with _open(args) as job:
        serve_job(job, address, announce)


def status(args: Namespace) -> None:
    """Print the progress, and where each annotator stands."""
    from crowdlab.collect import Figures

    with _open(args) as job:
        figures = Figures(job, args.round)
        print(job.summary(args.round))
        print("Annotators:", ", ".join(f"{n:,} {what}" for what, n in figures.funnel().items()))
        workers = figures.workers()[["stage", "judgments", "checked", "trust"]]
        if len(workers):
            print(workers.reset_index().to_string(index=False, na_rep="-", float_format="%.2f"))
        _advise(job.shortage(), job.weak_checks())


def revise(args: Namespace) -> None:
    """Give the job a revised schema, with clearer instructions or more labels or links."""
    from crowdlab.collect import Schema, revise_schema

    with _open(args) as job:
        revise_schema(job, Schema.load(args.schema))
        log.info("Annotators get the new schema when they reload their page.")


def admit(args: Namespace) -> None:
    """Let an annotator go on who is held up by the quiz, training or a warning."""
    with _open(args) as job:
        job.roster.admit(args.name)
        log.info(f"{args.name} can go on after reloading their page.")


def block(args: Namespace) -> None:
    """Block an annotator for good, and queue their tasks again."""
    with _open(args) as job:
        job.roster.block(args.name)
        log.info(job.summary())
        _advise(job.shortage())


def quota(args: Namespace) -> None:
    """Change how many annotators answer each task, from the open round on."""
    with _open(args) as job:
        job.set_quota(args.judgments)
        log.info(job.summary())
        _advise(job.shortage())


def next_round(args: Namespace) -> None:
    """Open a round that corrects or links the result so far."""
    from crowdlab.collect import start_round

    names = ("judgments", "units", "method", "threshold", "force")
    with _open(args) as job:
        start_round(job, args.mode, **{name: getattr(args, name) for name in names})
        log.info(job.summary())
        _advise(job.shortage())


def export(args: Namespace) -> None:
    """Write the consensus, the judgments or the hidden gold."""
    from crowdlab import io
    from crowdlab.collect import job_consensus, job_judgments, join_documents

    with _open(args) as job:
        if args.what == "hidden-gold":
            result: Any = job.hidden_gold()
        elif args.what.endswith("judgments"):
            result = job_judgments(job, args.round, excluded=args.what == "all-judgments")
        else:
            result = job_consensus(job, args.method, threshold=args.threshold, round=args.round)
            for note in result.notes:
                log.warning(note)
            result = join_documents(result) if args.what == "consensus" else result
        if wanted := job.wanted(args.round):
            log.warning(f"The round is unfinished: it lacks {counted(wanted, 'judgments')}.")
            _advise(job.shortage())
        io.write(result, args.output, args.to)
        log.info(f"Wrote {len(result):,} texts to {args.output}.")


def tasks(args: Namespace) -> None:
    """Write a round's tasks for Label Studio or MTurk, and print the project's layout."""
    from crowdlab.collect.platforms import platform_setup, write_tasks

    with _open(args) as job:
        count = write_tasks(job, args.output, args.platform, args.round)
        log.info(f"Wrote {count:,} tasks to {args.output}.")
        if args.platform == "label-studio":
            log.info(
                "Label Studio takes one annotation a task, unless the project's "
                "maximum_annotations is set to more."
            )
        print(platform_setup(job, args.platform))


def replay(args: Namespace) -> None:
    """Run quality control over judgments from elsewhere, and write those that stand."""
    from crowdlab import io
    from crowdlab.collect import Rules
    from crowdlab.collect import replay as vet
    from crowdlab.collect.roster import read_roster

    corpus, countries = read_inputs(args), read_roster(args.roster) if args.roster else None
    result = vet(corpus, corpus.gold, Rules(training=0, **_given(args, Rules)), countries)
    io.write(result.corpus, args.output, args.to)
    workers = result.workers[["stage", "checked", "trust"]].reset_index()
    print(workers.to_string(index=False, na_rep="-", float_format="%.2f"))
    kept, given = (each.counts()["judgments"] for each in (result.corpus, corpus))
    log.info(f"Wrote {kept:,} of {counted(given, 'judgments')} to {args.output}.")
