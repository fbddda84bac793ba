"""train"""


def configure(parser): ...


def run(args): ...
