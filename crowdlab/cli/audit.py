"""Draw a random sample of units to check, which measures and improves the answer."""

import logging
from argparse import ArgumentParser, Namespace

from crowdlab.cli.inputs import add_input_arguments, add_output_arguments, read_inputs
from crowdlab.core.errors import counted

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    add_output_arguments(parser)
    add = parser.add_argument_group("sample").add_argument
    add("--spans", type=int, default=100, metavar="N", help="about how many spans (default: 100)")
    add("--seed", type=int, default=0, metavar="N", help="the same seed draws the same units")


def run(args: Namespace) -> None:
    from crowdlab.aggregate.audit import audit
    from crowdlab.core.consensus import Consensus
    from crowdlab.io import write

    sample = audit(read_inputs(args), args.spans, args.seed)
    # The texts go out bare: whoever sees an answer tends to accept it, which would flatter it.
    write(Consensus(sample, [()] * len(sample), method="audit"), args.output, args.to)
    log.info(
        f"Wrote {counted(len(sample), 'random units')} to {args.output}. Mark every span in each "
        f"of them, then run `crowdlab aggregate` with `--gold {args.output} --use-gold`."
    )
