"""Turn any exports into crowdlab JSON Lines, with every submitted judgment kept."""

from argparse import ArgumentParser, Namespace

from crowdlab.cli.inputs import add_input_arguments, add_output_arguments, read_inputs


def configure(parser: ArgumentParser) -> None:
    add_input_arguments(parser)
    add_output_arguments(parser)


def run(args: Namespace) -> None:
    from crowdlab.io import write

    write(read_inputs(args, annotations=False), args.output, args.to)
