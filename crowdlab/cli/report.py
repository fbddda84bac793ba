"""Write one HTML file that opens offline: the data, agreement, workers, disputes and scores."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from crowdlab.cli.inputs import accept, add_input_arguments, read_inputs, read_options
from crowdlab.core.errors import InputError
from crowdlab.core.registry import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from crowdlab.core.corpus import Corpus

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

    def check(corpus: "Corpus") -> None:
        if args.inputs:
            accept(args, corpus)
        if args.use_gold and not corpus.gold:
            raise InputError(f"{corpus.name} has no gold to use. Add it with --gold.")
        log.info("Making the report.")

    write_report, workspace = ui.write_report, args.workspace
    if not args.inputs or (args.project and not workspace):
        read_inputs(args)
    elif workspace and not Path(workspace).expanduser().is_dir():
        raise InputError(f"{workspace} is not a folder. Give the one that the notebooks use.")
    write_report(
        args.output,
        args.inputs,
        args.method,
        read_options(args),
        workspace=workspace,
        project=args.project,
        notebook=args.notebook,
        use_gold=args.use_gold,
        check=check,
    )
    log.info("Wrote %s.", args.output)
