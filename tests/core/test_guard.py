"""No command writes over a file that is not its own output."""

import argparse
import io
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from exports import STORY, as_zip, brat, jsonl, save

from crowdlab import cli
from crowdlab.cli import build_parser, main
from crowdlab.cli.guard import Output

STORED = Path(__file__).parents[1] / "stored"
PATH_METAVARS = {"INPUT", "PATH", "FILE", "FOLDER", "MODEL", "JOB", "CSV", "SCHEMA", "NAME=VALUE"}
UNITS = jsonl(STORY)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def commands(parser, words=()):
    nested = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    if not nested:
        yield words, parser._actions
    for name, inner in (pair for each in nested for pair in each.choices.items()):
        yield from commands(inner, (*words, name))


def is_output(action):
    return action.dest == "output" or (
        isinstance(action.type, type) and issubclass(action.type, Output)
    )


def flag_pairs():
    """Every output flag of every command, with each of its other flags that names a path."""
    for words, actions in commands(build_parser()):
        for output in filter(is_output, actions):
            for other in actions:
                if other is not output and (is_output(other) or other.metavar in PATH_METAVARS):
                    name = "-".join([*words, output.dest, other.dest])
                    yield pytest.param(words, actions, output, other, id=name)


def command_line(words, actions, values):
    """The values given, and any value for the other required arguments."""
    line = list(words)
    for action in actions:
        if action in values or action.required or action.dest == "inputs":
            spare = "new" if is_output(action) else next(iter(action.choices or ["units.jsonl"]))
            value = values.get(action, spare)
            setting = "vectors=" if action.metavar == "NAME=VALUE" else ""
            line += [*action.option_strings[:1], setting + value]
    return line


@pytest.mark.parametrize("words, actions, output, other", list(flag_pairs()))
def test_every_output_against_every_input(
    words, actions, output, other, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(save(tmp_path, UNITS | {"mine": "mine", "folder/mine": "mine"}))
    Path("link").symlink_to("mine")
    os.link("mine", "hard")
    before = contents(tmp_path)
    clashes = [("mine", "mine"), ("link", str(tmp_path / "mine")), ("folder", "folder/mine")]
    if not is_output(other):
        clashes += [("hard", "mine"), ("folder/../folder", "folder")]
    if other.dest not in ("inputs", "gold", "workspace"):
        clashes += [("folder/mine", "folder")]
    for written, read in clashes:
        assert main(command_line(words, actions, {output: written, other: read})) == 2
        said = capsys.readouterr().err
        assert any(why in said for why in ("an input too", "holds the input", "two outputs")), said
        assert contents(tmp_path) == before


def test_every_flag_that_says_it_writes_is_declared_an_output():
    for words, actions in commands(build_parser()):
        for action in actions:
            if action.metavar and "write " in f"{action.help} " and "FILE" in action.metavar:
                assert is_output(action), (words, action.dest)


@pytest.mark.parametrize(
    "line, message",
    [
        ("convert brat -o brat/ana/t1.txt", "an input too"),
        ("convert brat/ana/t1.ann -o brat/ana/t1.txt", "an input too"),
        ("convert zipped -o zipped/a.zip", "an input too"),
        ("convert units.jsonl --gold brat/ana -o brat/ana/t1.ann", "an input too"),
        ("aggregate shards -o shards/shard-000000.parquet", "folder of shards"),
        ("convert units.jsonl -o shards/_crowdlab-shards.json", "folder of shards"),
        ("convert units.jsonl -o tagger/tagger.json", "saved tagger"),
        ("convert units.jsonl -o tagger", "a folder"),
        ("convert units.jsonl -o model", "saved model"),
        ("convert units.jsonl -o job", "database"),
        ("convert units.jsonl -o own.ipynb", "notebook"),
        ("shard units.jsonl -o shards", "notes.txt"),
        ("aggregate units.jsonl -o new --save-model new", "two outputs"),
        ("aggregate units.jsonl -o locked", "read-only"),
        ("aggregate units.jsonl -o new --save-model locked", "read-only"),
        ("aggregate units.jsonl -o sealed/new", "read-only"),
        ("aggregate units.jsonl -o locked/a/new", "is a file"),
        ("aggregate units.jsonl -o zipped", "a folder"),
        ("aggregate units.jsonl -o mine --to brat", "is a file"),
    ],
)
def test_refused_before_the_work(line, message, tmp_path, monkeypatch, capsys):
    files = {f"brat/{name}": content for name, content in brat(STORY).items()}
    files |= dict.fromkeys(["mine", "locked", "own.ipynb", "shards/notes.txt"], "mine")
    monkeypatch.chdir(save(tmp_path, files | UNITS | {"zipped/a.zip": as_zip(UNITS)}))
    shutil.copytree(STORED / "shards-1", "shards", dirs_exist_ok=True)
    shutil.copytree(STORED / "tagger-1", "tagger")
    shutil.copy(STORED / "job-1.sqlite", "job")
    shutil.copy(STORED / "aggregator-1.safetensors", "model")
    Path("locked").chmod(0o444)
    Path("sealed").mkdir(0o555)
    before = contents(tmp_path)
    assert main(line.split()) == 2
    (said,) = capsys.readouterr().err.splitlines()
    assert message in said
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "line",
    [
        "shard units.jsonl -o shards",
        "convert units.jsonl --to csv -o csv",
        "aggregate units.jsonl --method majority -o majority --save-model model",
    ],
)
def test_a_command_replaces_its_own_output(line, tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS))
    assert [main(line.split()), main(line.split())] == [0, 0]


def test_training_keeps_a_file_that_has_its_checkpoints_name(tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS | {"new.checkpoint": "mine"}))
    assert main(["train", "units.jsonl", "--tagger", "crf", "-o", "new"]) == 0
    assert Path("new.checkpoint").read_text() == "mine"


def test_sigterm_leaves_nothing_behind(tmp_path):
    script = (
        "import sys, time, crowdlab.cli, crowdlab.io.lines\n"
        "crowdlab.io.lines.unit_line = lambda unit: time.sleep(600)\n"
        "sys.exit(crowdlab.cli.main(['convert', 'units.jsonl', '-o', 'out']))"
    )
    before = contents(save(tmp_path, UNITS | {"out": "earlier"}))
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as run:
        while not [*tmp_path.glob(".crowdlab-*/out")] and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(signal.SIGTERM)
    assert run.returncode == 143
    assert contents(tmp_path) == before


def test_a_windows_console_gets_escapes_for_what_it_lacks(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(cli.convert, "run", lambda args: print("Wałęsa"))
    assert main(["convert", "sample", "-o", os.devnull]) == 0
    assert console.buffer.getvalue() == b"Wa\\u0142\\u0119sa\n"


def test_shards_aggregate_to_the_format_that_the_suffix_names(tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS))
    assert main(["shard", "units.jsonl", "-o", "shards"]) == 0
    for source in ("shards", "units.jsonl"):
        assert main(["aggregate", source, "--method", "hmm-crowd", "-o", f"{source}.csv"]) == 0
    assert Path("shards.csv").read_bytes() == Path("units.jsonl.csv").read_bytes()
