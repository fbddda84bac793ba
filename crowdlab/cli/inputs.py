"""The arguments that every command shares: what to read, how, and where to write."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdlab.corpus import Corpus


def add_input_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    parser.add_argument("--gold")


def add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="OUT")
    parser.add_argument("--to", metavar="FORMAT")


def read_options(args: Namespace) -> dict[str, object]:
    """The keyword arguments for `crowdlab.read` that the user gave."""
    return {"gold": args.gold} if args.gold else {}


def read_inputs(args: Namespace, annotations: bool = True) -> "Corpus":
    from crowdlab.sources import read

    return read(*args.inputs, **read_options(args))
