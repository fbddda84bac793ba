"""Say whether annotators, such as language models or a crowd, can replace the experts."""

from argparse import ArgumentParser, Namespace

from crowdlab.cli.inputs import add_input_arguments, read_inputs
from crowdlab.core.registry import DEFAULT_METHOD, METHODS


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", metavar="TABLE", help="also write the table, as CSV")
    parser.add_argument(
        "--margin",
        type=float,
        metavar="X",
        help="how much worse a cheaper annotator may be: 0.2 than experts (the default), 0.15 "
        "than trained annotators, 0.1 than a crowd (the default with one expert)",
    )
    parser.add_argument(
        "--match",
        choices=("exact", "overlap", "relaxed"),
        help="what counts as the same span (default: exact, or relaxed for long spans)",
    )
    parser.add_argument(
        "--method",
        choices=METHODS,
        default=DEFAULT_METHOD,
        metavar="NAME",
        help="the method for each group's consensus (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    from crowdlab.io import write_table
    from crowdlab.workers import Assessment

    found = Assessment(read_inputs(args), margin=args.margin, match=args.match, method=args.method)
    if args.output:
        write_table(found.table.assign(verdict=found.verdicts), args.output)
    print(found)
