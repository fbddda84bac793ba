"""Describe what a release offers to programs: import paths, signatures and flags.

To record a release, run this with that release on the path:

    python tests/released/record.py > tests/released/interface.json
"""

import argparse
import inspect
import json
from importlib import import_module

PACKAGES = ["", ".aggregate", ".collect", ".datasets", ".io", ".metrics", ".review", ".workers"]
PACKAGES += [".ui", ".ui.spans", ".ui.training", ".ui.report", ".ui.workspace"]
# What the notebooks and the manual import by a longer path.
ELSEWHERE = {
    "aggregate.reproduction": "*",
    "datasets.sample": "SAMPLE_CROWD",
    "datasets.simulate": "SimulatedWorker make_crowd simulate",
    "taggers.reproduction": "*",
    "ui.collect.annotator": "Annotator",
    "ui.collect.board": "JobBoard",
    "ui.kit.svg": "enable_offline_charts",
    "ui.report.parts": "*",
    "cli": "main build_parser",
}


def find(path):
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)


def parameters(function):
    """[name, kind, default] of each parameter; a default is null if the argument is required."""

    def default(value):
        if value is inspect.Parameter.empty:
            return None
        return repr(value) if isinstance(value, str | int | float | None) else "..."

    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in constructor
        return []
    return [[each.name, each.kind.name, default(each.default)] for each in found]


def members(kind):
    """The public members that crowdlab gave a class: parameters, or None for an attribute."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("crowdlab")]
    names = sorted({name for base in own for name in vars(base) if not name.startswith("_")})
    values = {name: getattr(kind, name, None) for name in names}
    return {n: parameters(v) if callable(v) else None for n, v in values.items()}


def flags(parser, command="crowdlab"):
    """For each command, each flag's or positional's nargs, choices and whether it is required."""
    found = {command: {}}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                found |= flags(inner, f"{command} {name}")
            continue
        for flag in action.option_strings or [action.dest]:
            found[command][flag] = [action.nargs, list(action.choices or []), action.required]
    return found


def public_paths():
    paths = []
    for package in (f"crowdlab{suffix}" for suffix in PACKAGES):
        module = import_module(package)
        names = dir(module) if package == "crowdlab" else module.__all__
        paths += [f"{package}:{name}" for name in names]
    for suffix, listed in ELSEWHERE.items():
        module = import_module(f"crowdlab.{suffix}")
        own = [
            name
            for name, value in vars(module).items()
            if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
        ]
        paths += [f"{module.__name__}:{n}" for n in (own if listed == "*" else listed.split())]
    defined = [
        each for each in map(find, paths) if inspect.isclass(each) or inspect.isroutine(each)
    ]
    return sorted({*paths, *(f"{each.__module__}:{each.__name__}" for each in defined)})


def record():
    entries = {}
    for path in public_paths():
        value = find(path)
        if not (inspect.isclass(value) or inspect.isroutine(value)):
            entries[path] = {}
        elif path != (home := f"{value.__module__}:{value.__name__}"):
            entries[path] = {"same_as": home}
        else:
            entries[path] = {"parameters": parameters(value)}
            if inspect.isclass(value):
                entries[path]["members"] = members(value)
    commands = flags(find("crowdlab.cli:build_parser")())
    return entries | {command: {"flags": found} for command, found in commands.items()}


if __name__ == "__main__":
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record().items())
    print("{", ",\n".join(lines), "}", sep="\n")
