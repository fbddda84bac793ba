"""collect"""


def configure(parser): ...


def run(args): ...
