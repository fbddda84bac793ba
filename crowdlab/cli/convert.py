"""convert"""


def configure(parser): ...


def run(args): ...
