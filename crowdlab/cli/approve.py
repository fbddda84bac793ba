"""Write the sheet by which MTurk approves and rejects work, with a reason on each row."""

import logging
from argparse import ArgumentParser, Namespace

from crowdlab.cli.inputs import add_input_arguments, read_inputs

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="SHEET.csv", help="where to write")


def run(args: Namespace) -> None:
    from crowdlab.workers.approval import approve

    approval = approve(read_inputs(args), args.output)
    log.info(f"{approval} Nothing was sent: read {args.output}, then upload it to MTurk.")
