"""No command writes over a file that is not its own output."""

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

import crowdlab
from crowdlab.cli import main

STORED = Path(__file__).parents[1] / "stored"
UNITS = jsonl(STORY)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


DATA = ["", "--gold", "--texts", "--workspace"]
FITTED = [*DATA, "--model", "--set vectors="]
PATHS = {  # each command's outputs, and its inputs; "" is the positional one
    "aggregate": (["-o", "--summary", "--save-model"], FITTED),
    "release": (["-o"], [*FITTED, "--previous"]),
    "report": (["-o"], [*DATA, "--notebook"]),
    "train": (["-o"], [*DATA, "--validation", "--set vectors="]),
    "collect create": (["-o"], [*DATA, "--schema"]),
    "collect replay": (["-o"], [*DATA, "--roster"]),
    "collect export": (["-o"], [""]),
    "annotate": (["-o"], [*DATA, "--examples", "--schema"]),
    "tag": (["-o"], DATA),
    **dict.fromkeys(["audit", "convert", "shard", "assess", "approve"], (["-o"], DATA)),
}
REQUIRED = {"annotate": {"--schema": "medication", "--model": "m"}}
PAIRS = [
    (command, output, other)
    for command, (outputs, inputs) in PATHS.items()
    for output in outputs
    for other in (*inputs, *outputs)
    if other != output
]


def command_line(command, values):
    flags = ({"": "units.jsonl", "-o": "new"} | REQUIRED.get(command, {}) | values).items()
    return " ".join([command, *(f"{flag} {value}" for flag, value in flags)]).replace("= ", "=")


@pytest.mark.parametrize("command, output, other", PAIRS)
def test_every_output_against_every_input(command, output, other, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS | {"mine": "mine", "folder/mine": "mine"}))
    Path("link").symlink_to("mine")
    os.link("mine", "hard")
    before = contents(tmp_path)
    clashes = [("mine", "mine"), ("link", str(tmp_path / "mine")), ("folder", "folder/mine")]
    if other not in PATHS[command][0]:
        clashes += [("hard", "mine"), ("folder/../folder", "folder")]
    if other not in ("", "--gold", "--workspace"):
        clashes += [("folder/mine", "folder")]
    for written, read in clashes:
        assert main(command_line(command, {output: written, other: read}).split()) == 2
        said = capsys.readouterr().err
        assert any(why in said for why in ("an input too", "holds the input", "two outputs")), said
        assert contents(tmp_path) == before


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
        "convert units.jsonl --to brat -o brat",
        "convert units.jsonl -o sheet.xlsx",
        "aggregate units.jsonl --method majority -o majority --summary summary.json",
        "aggregate units.jsonl --method majority -o majority --save-model model",
    ],
)
def test_a_command_replaces_its_own_output(line, tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS))
    assert [main(line.split()), main(line.split())] == [0, 0]


@pytest.mark.parametrize(
    "line, name",
    [
        ("audit sample --spans 5", "sample.jsonl"),
        ("audit sample --spans 5", "sample.csv"),
        ("approve units.jsonl", "sheet.csv"),
        ("aggregate units.jsonl --method majority", "consensus.conll"),
    ],
)
def test_an_output_that_someone_changed_needs_force(line, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(save(tmp_path, UNITS))
    line, out = [*line.split(), "-o", name], Path(name)
    assert main(line) == 0
    fresh = out.read_bytes()
    out.write_bytes(edited := fresh.replace(b"e", b"E", 20))
    assert main(line) == 2
    assert "--force" in capsys.readouterr().err
    assert out.read_bytes() == edited
    assert main([*line, "--force"]) == 0
    assert out.read_bytes() == fresh


@pytest.mark.parametrize("flag", ["-o", "--summary", "--save-model"])
@pytest.mark.parametrize("converted", [False, True])
def test_an_annotators_file_is_not_taken_for_an_output(flag, converted, tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS))
    if converted:
        assert main(["convert", "units.jsonl", "-o", "ana.jsonl"]) == 0
    else:
        Path("ana.jsonl").write_text('{"text": "Mirel left", "label": [[0, 5, "PER"]]}')
    before = contents(tmp_path)
    assert main(command_line("aggregate --method majority", {flag: "ana.jsonl"}).split()) == 2
    assert contents(tmp_path) == before


def test_marks_are_not_taken_for_a_summary_by_their_first_key(tmp_path, monkeypatch):
    marks = '{\n  "method": "by hand",\n  "text": "Mirel left",\n  "label": [[0, 5, "PER"]]\n}'
    monkeypatch.chdir(save(tmp_path, UNITS | {"ana.json": marks}))
    assert main(["convert", "units.jsonl", "-o", "ana.json"]) == 2
    assert Path("ana.json").read_text() == marks


def test_an_untouched_output_is_replaced_by_another(tmp_path):
    out = tmp_path / "sample.jsonl"
    assert main(["audit", "sample", "--spans", "5", "-o", str(out)]) == 0
    smaller = out.read_text()
    assert main(["audit", "sample", "--spans", "50", "-o", str(out)]) == 0
    assert len(out.read_text()) > len(smaller)


def test_a_command_runs_again_where_there_is_no_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS))
    monkeypatch.setenv("CROWDLAB_CACHE", "units.jsonl")  # no folder can be made there
    line = "aggregate units.jsonl --method majority -o out --summary summary --save-model model"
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
    monkeypatch.setattr(crowdlab.io, "write", lambda *args, **options: print("Wałęsa"))
    assert main(["convert", "sample", "-o", os.devnull]) == 0
    assert console.buffer.getvalue() == b"Wa\\u0142\\u0119sa\n"


def test_shards_aggregate_to_the_format_that_the_suffix_names(tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path, UNITS))
    assert main(["shard", "units.jsonl", "-o", "shards"]) == 0
    for source in ("shards", "units.jsonl"):
        assert main(["aggregate", source, "--method", "hmm-crowd", "-o", f"{source}.csv"]) == 0
    assert Path("shards.csv").read_bytes() == Path("units.jsonl.csv").read_bytes()
