"""lab"""


def configure(parser): ...


def run(args): ...
