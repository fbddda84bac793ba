"""aggregate"""


def configure(parser): ...


def run(args): ...
