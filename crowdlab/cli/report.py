"""Write one HTML file that opens offline: the data, agreement, workers, disputes and scores."""

import logging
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
        "--workspace", metavar="FOLDER", help="apply the exclusions and decisions kept there"
    )
    parser.add_argument("--notebook", metavar="FILE", help="run your own copy of report.ipynb")


def run(args: Namespace) -> None:
    from crowdlab import ui

    write_report = ui.write_report
    if args.workspace and not Path(args.workspace).expanduser().is_dir():
        raise InputError(f"{args.workspace} is not a folder. Give the one that the notebooks use.")
    read_inputs(args)  # bad input fails here, as for any command, before a kernel starts
    log.info("Running the report's notebook.")
    write_report(
        args.output,
        args.inputs,
        args.method,
        read_options(args),
        workspace=args.workspace,
        notebook=args.notebook,
    )
    log.info("Wrote %s.", args.output)
