"""The command line. Each command's module has `configure(parser)` and `run(args)`, and imports
the rest of crowdlab only inside `run`, which keeps `--help` quick."""

import argparse
import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from crowdlab import __version__
from crowdlab.cli.guard import guard_outputs
from crowdlab.cli.interrupts import Terminated, interruptible
from crowdlab.core.errors import CrowdlabError

COMMANDS = (
    "lab",
    "aggregate",
    "audit",
    "convert",
    "shard",
    "report",
    "assess",
    "train",
    "tag",
    "collect",
    "release",
    "approve",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="crowdlab",
        description="One answer, worker quality and a tagger from several people's spans.",
    )
    parser.add_argument("--version", action="version", version=f"crowdlab {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"crowdlab.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Notices logged under `crowdlab` go to stderr."""
    if argv is None:
        # Modules and records live to the end, and searching them for cycles takes a fifth of a run.
        # The other commands may run for days, so their cycles must not pile up as high.
        gc.set_threshold(1_000_000 if sys.argv[1:2] == ["aggregate"] else 200_000)
        atexit.register(gc.freeze)
    args = argparse.Namespace()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("crowdlab"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with interruptible():
            parser = build_parser()
            guard_outputs(parser, parser.parse_args(argv, args))
            args.run(args)
    except CrowdlabError as error:
        print(f"crowdlab: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        named = (getattr(args, name, None) for name in ("output", "folder", "job"))
        place = error.filename or next(filter(None, named), "error")
        print(f"crowdlab: {place}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("crowdlab: interrupted.", file=sys.stderr)
        return 143 if isinstance(stop, Terminated) else 130
    finally:
        log.removeHandler(handler)
    return 0
