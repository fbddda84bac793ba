"""tag"""


def configure(parser): ...


def run(args): ...
