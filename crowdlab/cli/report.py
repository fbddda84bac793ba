"""Write one HTML file that opens offline: the data, agreement, workers, disputes and scores."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from crowdlab.cli.inputs import add_input_arguments, read_inputs, read_options
from crowdlab.core.errors import InputError
from crowdlab.core.registry import DEFAULT_METHOD, METHODS

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="REPORT.html")
    parser.add_argument(
        "--method",
        choices=METHODS,
        metavar="NAME",
        help=f"one of {', '.join(METHODS)} (default: the workspace's, or {DEFAULT_METHOD})",
    )
    parser.add_argument(
        "--use-gold", action="store_true", help="learn from the gold units, and measure the answer"
    )
    parser.add_argument("--notebook", metavar="FILE", help="run your own copy of report.ipynb")


def run(args: Namespace) -> None:
    # If it is installed, Altair's import builds this grammar for two seconds. No chart needs it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from crowdlab import ui

    write_report = ui.write_report
    workspace, project = args.workspace, args.project
    if workspace and args.inputs:  # these files, with the project that has their texts
        if not Path(workspace).expanduser().is_dir():
            raise InputError(f"{workspace} is not a folder. Give the one that the notebooks use.")
        args.workspace = args.project = None
    corpus = read_inputs(args)  # with the same notices as any other command
    if args.use_gold and not corpus.gold:
        raise InputError(f"{corpus.name} has no gold to use. Add it with --gold.")
    log.info("Making the report.")
    write_report(
        args.output,
        args.inputs,
        args.method,
        read_options(args),
        workspace=workspace,
        project=project,
        notebook=args.notebook,
        use_gold=args.use_gold,
    )
    log.info("Wrote %s.", args.output)
