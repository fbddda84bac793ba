"""Write the sheet by which MTurk approves and rejects work, with a reason on each row."""

import logging
from argparse import ArgumentParser, Namespace

from crowdlab.cli.inputs import add_input_arguments, read_inputs
from crowdlab.cli.project import open_project

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="SHEET.csv", help="where to write")


def run(args: Namespace) -> None:
    from crowdlab.workers.approval import approve

    corpus = read_inputs(args)
    if args.workspace:  # an excluded worker's assignments wait for an answer too
        corpus = open_project(args).loaded
    approval = approve(corpus, args.output)
    log.info(f"{approval} Nothing was sent: read {args.output} before you act on it.")
