"""Mark spans in new text with a trained tagger."""

import logging
from argparse import ArgumentParser, Namespace

from crowdlab.cli.inputs import add_input_arguments, add_output_arguments, read_inputs
from crowdlab.core.errors import counted

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the folder that `crowdlab train` wrote")
    add_input_arguments(parser)
    add_output_arguments(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="X",
        help="keep the spans with at least this confidence (default: the likeliest tagging)",
    )


def run(args: Namespace) -> None:
    from crowdlab.io import write
    from crowdlab.metrics import evaluate, usual_match
    from crowdlab.taggers.base import Tagger

    model = Tagger.load(args.model)
    corpus = read_inputs(args, annotations=False)
    found = model.predict(corpus, threshold=args.threshold)
    write(found, args.output, to=args.to)
    spans = counted(sum(map(len, found.spans)), "spans")
    log.info(f"Wrote {spans} in {counted(len(found), 'units')} to {args.output}.")
    if corpus.gold:
        scores = evaluate(found, match=usual_match(corpus))
        log.info(
            f"Against the gold of {counted(len(scores.units), 'units')} ({scores.match} match): "
            f"precision {scores.precision:.1%}, recall {scores.recall:.1%}, F1 {scores.f1:.1%}."
        )
