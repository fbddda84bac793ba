"""report"""


def configure(parser): ...


def run(args): ...
