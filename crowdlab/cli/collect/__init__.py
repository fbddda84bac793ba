"""Create, serve and export an annotation job."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from crowdlab.cli.collect import steps
from crowdlab.cli.inputs import add_input_arguments, add_output_arguments
from crowdlab.core import registry

_PORT = 8866
_SETTINGS = {
    "judgments": (int, "how many annotators answer each task (default: 5)"),
    "gold_share": (float, "the share of units that are hidden gold (default: 0.2)"),
    "empty_share": (float, "leave out empty gold units beyond this share (default: keep all)"),
    "min_tokens": (int, "the least size of a unit that is cut from a document (default: 50)"),
    "training_units": (int, "gold units set aside for training (default: 10)"),
    "lease_minutes": (float, "how long until an unanswered task is queued again (default: 30)"),
    "seed": (int, "makes the job repeatable; whoever knows it can tell where the gold falls"),
}
_RULES = {
    "countries": (str, "admit only annotators listed with one of these, as in AU,CA,GB,US"),
    "quiz_tries": (int, "how many tries the entry quiz allows (default: 2)"),
    "training": (int, "training units to get right (default: 4)"),
    "min_trust": (float, "warn below this share of hidden gold matched (default: 0.5)"),
    "chances": (int, "hidden gold units in which to recover from a warning (default: 2)"),
    "min_checks": (int, "hidden gold units before a warning is possible (default: 1)"),
}


def configure(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="step_name", metavar="STEP", required=True)

    def step(name: str, action: Callable[[Namespace], None], job: bool = True) -> ArgumentParser:
        command = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        command.set_defaults(step=action)
        if job:
            command.add_argument("job", metavar="JOB", help="the job's file")
        return command

    step("schema", steps.schema, job=False)

    create = step("create", steps.create, job=False)
    add_input_arguments(create)
    create.add_argument("-o", "--output", required=True, metavar="JOB", help="the job's new file")
    asked = create.add_mutually_exclusive_group()
    asked.add_argument("--schema", metavar="FILE", help="a TOML file, or `medication`")
    asked.add_argument("--labels", metavar="A,B", help="just these labels (default: the input's)")
    create.add_argument("--mode", choices=("annotate", "correct", "link"), default="annotate")
    _add_options(create, "settings", _SETTINGS)
    _add_options(create, "quality control", _RULES)

    invite = step("invite", steps.invite)
    invite.add_argument("names", nargs="*", metavar="NAME")
    invite.add_argument("--country", help="the country of the people named")
    invite.add_argument("--roster", metavar="CSV", help="a file with the columns name and country")
    invite.add_argument("--renew", action="store_true", help="replace their links with new ones")
    invite.add_argument(
        "--url", default=f"http://127.0.0.1:{_PORT}", help="the same address as for serve"
    )

    serve = step("serve", steps.serve)
    serve.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: this machine only)"
    )
    serve.add_argument("--port", type=int, default=_PORT, help=f"(default: {_PORT})")
    serve.add_argument("--url", help="how annotators reach the server, if by a name or a proxy")

    _add_round(step("status", steps.status))
    step("revise", steps.revise).add_argument("schema", metavar="SCHEMA", help="a TOML file")
    step("admit", steps.admit).add_argument("name", metavar="NAME")
    step("block", steps.block).add_argument("name", metavar="NAME")
    step("quota", steps.quota).add_argument("judgments", type=int, metavar="N")

    start = step("round", steps.next_round)
    start.add_argument("mode", choices=("correct", "link"))
    start.add_argument(
        "--judgments", type=int, metavar="N", help="how many annotators answer each task"
    )
    start.add_argument("--units", type=int, metavar="N", help="correct only so many, at random")
    start.add_argument("--force", action="store_true", help="close an unfinished round")
    _add_method(start)

    export = step("export", steps.export)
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

    tasks = step("tasks", steps.tasks)
    tasks.add_argument("platform", choices=("label-studio", "mturk"))
    tasks.add_argument("-o", "--output", required=True, metavar="OUT")
    _add_round(tasks)

    replay = step("replay", steps.replay, job=False)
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
        help="the aggregation method (default: simple-vote)",
    )
    parser.add_argument("--threshold", type=float, metavar="X", help="(default: the method's)")


def _add_round(parser: ArgumentParser) -> None:
    parser.add_argument("--round", type=int, metavar="N", help="(default: the latest)")
