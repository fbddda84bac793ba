"""`crowdlab collect`. Each function is a step, and its docstring is its help."""

import logging
import sys
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from crowdlab import collect
from crowdlab.cli.data import OUT, Data, Force, Target
from crowdlab.cli.guard import Input, Output
from crowdlab.cli.method import Threshold, one_of
from crowdlab.core.errors import InputError, counted, needs_extra
from crowdlab.core.registry import METHODS

log = logging.getLogger(__name__)
run = App(name="collect", help="Create, serve and export an annotation job.")

_PORT = 8866
JobFile = Annotated[Input, Parameter(help="The job's file.")]
Roster = Annotated[Input | None, Parameter(metavar="CSV", help="A file of names and countries.")]
Vote = Annotated[str, one_of(METHODS, "The method, by default simple-vote")]
Round = Annotated[int | None, Parameter(help="By default, the latest.")]


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class _Settings:
    judgments: int | None = None
    """How many annotators answer each task (default: 5)."""
    gold_share: float | None = None
    """The share of texts that are hidden gold (default: 0.2)."""
    empty_share: float | None = None
    """Leave out empty gold texts beyond this share (default: keep all)."""
    min_tokens: int | None = None
    """The fewest tokens in a text that is cut from a longer one (default: 50)."""
    training_units: int | None = None
    """Gold texts set aside for training (default: 10)."""
    lease_minutes: float | None = None
    """How long until an unanswered task is queued again (default: 30)."""
    seed: int | None = None
    """Makes the job repeatable; whoever knows it can tell where the gold falls."""


@Parameter(name="*", group="Quality control")
@dataclass(frozen=True, kw_only=True)
class _Checks:
    countries: str | None = None
    """Admit only annotators listed with one of these, as in AU,CA,GB,US."""
    rule: Literal["agreement", "zhai"] | None = None
    """Block for having little in common with the gold (the default), or as in the paper."""
    min_trust: float | None = None
    """Use the paper's rule, and warn below this share of exact matches (the paper: 0.5)."""
    chances: int | None = None
    """Hidden gold texts in which to recover from a warning (default: 2)."""
    min_checks: int | None = None
    """Hidden gold texts before a warning is possible (default: 1)."""


@Parameter(name="*", group="Quality control")
@dataclass(frozen=True, kw_only=True)
class _Rules(_Checks):
    quiz_tries: int | None = None
    """How many tries the entry quiz allows (default: 2)."""
    training: int | None = None
    """Training texts to get right (default: 4)."""


def _given(flags: object | None) -> dict[str, Any]:
    return (
        {name: value for name, value in vars(flags).items() if value is not None} if flags else {}
    )


def _advise(*advice: str | None) -> None:
    for each in filter(None, advice):
        log.warning(each)


@run.command
def schema() -> None:
    """Print the medication schema, to start your own from."""
    from crowdlab.collect.schema import MEDICATION

    sys.stdout.buffer.write(MEDICATION.read_bytes())


@run.command
def create(
    data: Data = Data(),
    *,
    output: Annotated[Output, OUT],
    schema: Input | None = None,
    labels: str = "",
    mode: Literal["annotate", "correct", "link"] = "annotate",
    settings: _Settings | None = None,
    rules: _Rules | None = None,
) -> None:
    """Prepare a job from texts, and from gold for some of them.

    Args:
        schema: A TOML file, or `medication`.
        labels: In place of a schema, just these labels, as in A,B (default: the input's).
    """
    if schema and labels:
        raise InputError("The schema has its own labels. Give either --schema or --labels.")
    chosen = collect.Settings(**_given(settings), rules=collect.Rules(**_given(rules)))
    asked = collect.Schema.load(schema) if schema else None
    corpus = data.read(annotations=mode == "correct")
    if asked is None:
        asked = collect.Schema.infer(corpus, filter(None, map(str.strip, labels.split(","))))
        log.info("Without --schema, annotators get no definitions, examples or quiz.")
    with collect.create_job(output, corpus, asked, chosen, mode=mode) as job:
        log.info(job.summary())
        people = counted(chosen.judgments, "annotators")
        log.info(f"Next, invite at least {people}: crowdlab collect invite {output} NAME...")


@run.command
def invite(
    job_file: JobFile,
    /,
    *names: str,
    country: str | None = None,
    roster: Roster = None,
    renew: bool = False,
    url: str = f"http://127.0.0.1:{_PORT}",
) -> None:
    """Add annotators, and print their personal links.

    Args:
        country: The country of the people named.
        renew: Replace their links with new ones.
        url: The same address as for serve.
    """
    from crowdlab.collect.roster import link, read_roster

    people = (read_roster(roster) if roster else {}) | dict.fromkeys(names, country)
    if not people:
        raise InputError("Nobody is named. Give names, or --roster.")
    with collect.Job(job_file) as job:
        for invited in job.roster.invite_all(people, renew=renew):
            print(invited.name, link(url, invited.key), sep="\t")
            if not job.settings.rules.admits(invited.country):
                allowed = ", ".join(job.settings.rules.countries)
                log.warning(
                    f"{invited.name} will be refused: the job admits only {allowed}. See --country."
                )
        _advise(job.shortage())


@run.command
def serve(
    job_file: JobFile, /, *, host: str = "127.0.0.1", port: int = _PORT, url: str | None = None
) -> None:
    """Serve the job to its annotators until interrupted.

    Args:
        host: The address to listen on. The default is this machine only.
        port: By default, 8866.
        url: How annotators reach the server, if by a name or a proxy.
    """
    from crowdlab.collect.roster import link

    with needs_extra("collect"):
        from crowdlab.collect.server import Address, serve_job

    address = Address.of(host, port, url)

    def announce() -> None:
        log.info(f"{job.summary()}\nServing on {host}, port {port}. Ctrl+C stops.")
        _advise(*job.advice())
        for each in job.roster.all():
            if not each.blocked:
                print(each.name, link(address.url, each.key), sep="\t", flush=True)

    with collect.Job(job_file) as job:
        serve_job(job, address, announce)


@run.command
def status(job_file: JobFile, /, *, round: Round = None) -> None:
    """Print the progress, and where each annotator stands."""
    with collect.Job(job_file) as job:
        figures = collect.Figures(job, round)
        print(job.summary(round))
        print("Annotators:", ", ".join(f"{n:,} {what}" for what, n in figures.funnel().items()))
        workers = figures.workers()[["stage", "judgments", "checked", "trust", "agreement"]]
        if len(workers):
            print(workers.reset_index().to_string(index=False, na_rep="-", float_format="%.2f"))
        _advise(*job.advice())


@run.command
def revise(job_file: JobFile, schema: Input, /) -> None:
    """Give the job a revised schema, with clearer instructions or more labels or links."""
    with collect.Job(job_file) as job:
        collect.revise_schema(job, collect.Schema.load(schema))
        log.info("Annotators get the new schema with their next task.")


@run.command
def admit(job_file: JobFile, name: str, /) -> None:
    """Let a held-up or warned annotator go on, and count their doubted work."""
    with collect.Job(job_file) as job:
        job.roster.admit(name)
        log.info(f"The work of {name} counts, and they can go on after reloading their page.")


@run.command
def block(job_file: JobFile, name: str, /, *, from_round: int = 1) -> None:
    """Block an annotator for good, exclude their work, and queue their tasks again.

    Args:
        from_round: Keep their work of the rounds before this one.
    """
    with collect.Job(job_file) as job:
        job.roster.block(name, from_round)
        log.info(job.summary())
        _advise(job.shortage())


@run.command
def quota(job_file: JobFile, judgments: int, /) -> None:
    """Change how many annotators answer each task, from the open round on."""
    with collect.Job(job_file) as job:
        job.set_quota(judgments)
        log.info(job.summary())
        _advise(job.shortage())


@run.command(name="round")
def next_round(
    job_file: JobFile,
    mode: Literal["correct", "link"],
    /,
    *,
    judgments: int | None = None,
    units: int | None = None,
    force: bool = False,
    method: Vote = "simple-vote",
    threshold: Threshold = None,
) -> None:
    """Open a round that corrects or links the result so far.

    Args:
        judgments: How many annotators answer each task.
        units: Correct only so many, at random.
        force: Close an unfinished round.
    """
    with collect.Job(job_file) as job:
        collect.start_round(
            job,
            mode,
            judgments=judgments,
            units=units,
            method=method,
            threshold=threshold,
            force=force,
        )
        log.info(job.summary())
        _advise(job.shortage())


@run.command
def export(
    job_file: JobFile,
    /,
    *,
    target: Target,
    what: Literal[
        "consensus", "unit-consensus", "judgments", "all-judgments", "hidden-gold"
    ] = "consensus",
    method: Vote = "simple-vote",
    threshold: Threshold = None,
    round: Round = None,
) -> None:
    """Write the consensus, the judgments or the hidden gold.

    Args:
        what: The consensus joins again the texts that were cut, and the others do not.
            all-judgments includes those of blocked and doubted annotators.
    """
    with collect.Job(job_file) as job:
        if what == "hidden-gold":
            result: Any = job.hidden_gold()
        elif what.endswith("judgments"):
            result = collect.job_judgments(job, round, excluded=what == "all-judgments")
        else:
            result = collect.job_consensus(job, method, threshold=threshold, round=round)
            for note in result.notes:
                log.warning(note)
            result = collect.join_documents(result) if what == "consensus" else result
        if wanted := job.wanted(round):
            log.warning(f"The round is unfinished: it lacks {counted(wanted, 'judgments')}.")
            _advise(job.shortage())
        target.write(result)
        log.info(f"Wrote {len(result):,} texts to {target.output}.")


@run.command
def tasks(
    job_file: JobFile,
    platform: Literal["label-studio"],
    /,
    *,
    output: Annotated[Output, OUT],
    round: Round = None,
    force: Force = False,
) -> None:
    """Write a round's tasks for Label Studio, and print the project's layout."""
    from crowdlab import io
    from crowdlab.collect.results import round_tasks
    from crowdlab.io.formats.label_studio.writing import labelling_config

    with collect.Job(job_file) as job:
        served = round_tasks(job, round)
        io.write(served, output, to=platform, force=force)
        log.info(f"Wrote {len(served):,} tasks to {output}.")
        log.info(
            "Label Studio takes one annotation a task, unless the project's "
            "maximum_annotations is set to more."
        )
        links = dict.fromkeys(kind.label for kind in job.schema.links)
        print(labelling_config(job.schema.labels, links))


@run.command
def replay(
    data: Data = Data(), *, target: Target, roster: Roster = None, rules: _Checks | None = None
) -> None:
    """Run quality control over judgments from elsewhere, and write those that stand."""
    from crowdlab.collect.roster import read_roster

    corpus, countries = data.read(), read_roster(roster) if roster else None
    result = collect.replay(
        corpus, corpus.gold, collect.Rules(training=0, **_given(rules)), countries
    )
    target.write(result.corpus)
    workers = result.workers[["stage", "checked", "trust", "agreement"]].reset_index()
    print(workers.to_string(index=False, na_rep="-", float_format="%.2f"))
    kept, given = (each.counts()["judgments"] for each in (result.corpus, corpus))
    log.info(f"Wrote {kept:,} of {counted(given, 'judgments')} to {target.output}.")
