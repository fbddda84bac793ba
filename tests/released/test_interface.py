"""Every import path, signature and flag of the released commit 8569779 still works."""

import json
from pathlib import Path

import pytest
from released.record import find, flags, parameters

from crowdlab.cli import build_parser

RECORDED = json.loads(Path(__file__).with_name("interface.json").read_text("utf-8"))
PATHS = [key for key in RECORDED if ":" in key]
COMMANDS = [key for key in RECORDED if ":" not in key]
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")


def broken_calls(old, new):
    """The parameters that stop some call of the old signature from meaning the same now."""
    now = {name: (kind, default) for name, kind, default in new}
    was = {name for name, _, _ in old}
    broken = [
        name
        for name, (kind, default) in now.items()
        if name not in was and default is None and not kind.startswith("VAR_")
    ]
    for place, (name, kind, default) in enumerate(old):
        moved = kind in POSITIONAL and [each[:2] for each in new[place : place + 1]] != [
            [name, kind]
        ]
        if name not in now or moved or default not in (None, now[name][1]):
            broken.append(name)
    return broken


def test_the_comparison_notices_each_kind_of_break():
    def broken(new):
        return broken_calls(parameters(lambda a, b=1: None), parameters(new))

    assert broken(lambda a, b=1, c=2: None) == []
    assert broken(lambda a, b=2: None) == ["b"]
    assert broken(lambda a, c=0, b=1: None) == ["b"]
    assert broken(lambda a, *, b=1: None) == ["b"]
    assert broken(lambda a, b=1, *, c: None) == ["c"]
    assert broken(lambda a: None) == ["b"]


@pytest.mark.parametrize("path", PATHS)
def test_a_released_name_takes_the_same_calls(path):
    value, old = find(path), RECORDED[path]
    if "same_as" in old:
        assert value is find(old["same_as"])
    if "parameters" in old:
        assert broken_calls(old["parameters"], parameters(value)) == []
    for name, signature in old.get("members", {}).items():
        assert name in dir(value)
        if signature is not None:
            assert broken_calls(signature, parameters(getattr(value, name))) == [], name


@pytest.mark.parametrize("command", COMMANDS)
def test_a_released_command_takes_the_same_flags(command):
    old, new = RECORDED[command]["flags"], flags(build_parser())[command]
    for flag, (nargs, choices, required) in old.items():
        assert new[flag][0] == nargs or (nargs, new[flag][0]) in [("+", "*"), (None, "?")], flag
        assert not new[flag][1] or set(choices) <= set(new[flag][1]), flag
        assert required or not new[flag][2], flag
    assert [flag for flag in new.keys() - old.keys() if new[flag][2]] == []
