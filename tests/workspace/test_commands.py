"""`--workspace FOLDER` in place of INPUT gives what the notebooks give."""

import pytest
from ui_helpers import disputed

import crowdlab
from crowdlab import Span, Tagger
from crowdlab.cli import main
from crowdlab.workspace import Workspace


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work = Workspace("work").choose(disputed(tmp_path / "export.jsonl"), "dawid-skene")
    work.exclude(["d"])
    review = work.review()
    review.relabel(review.dispute(0), Span(16, 22, "LOC"), "TOWN")
    return work


def test_aggregate_writes_the_bytes_that_a_notebook_saves(work, tmp_path, capsys):
    work.export("notebook.jsonl", marked_by=False)
    work.choose("sample")
    kept = (work.folder / "workspace.json").read_bytes()
    assert main(["aggregate", "--workspace", "work", "--project", "export", "-o", "cli.jsonl"]) == 0
    assert "excluded workers: d; review decisions: 1" in capsys.readouterr().err
    for suffix in ("jsonl", "jsonl.about.txt"):
        assert (tmp_path / f"cli.{suffix}").read_bytes() == (
            tmp_path / f"notebook.{suffix}"
        ).read_bytes()
    assert "TOWN" in (tmp_path / "cli.jsonl").read_text("utf-8")
    assert (work.folder / "workspace.json").read_bytes() == kept


def test_another_method_is_stated_and_not_stored(work, tmp_path):
    assert (
        main(["aggregate", "--workspace", "work", "--method", "majority", "-o", "out.jsonl"]) == 0
    )
    assert "method: majority" in (tmp_path / "out.jsonl.about.txt").read_text()
    assert work.method == "dawid-skene"


@pytest.mark.parametrize("command", ["convert", "shard"])
def test_other_commands_leave_out_the_excluded(work, command):
    assert main([command, "--workspace", "work", "-o", "out"]) == 0
    assert crowdlab.read("out").workers == ("a", "b", "c")


def test_train_learns_the_decisions_and_tag_still_takes_its_input_last(work):
    assert main(["train", "--workspace", "work", "--tagger", "crf", "-o", "model"]) == 0
    assert "TOWN" in Tagger.load("model").labels_
    assert main(["tag", "model", "-o", "tagged.jsonl", "export.jsonl"]) == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o out.jsonl", "Give INPUT"),
        ("export.jsonl --workspace work -o out.jsonl", "Leave out INPUT"),
        ("--workspace work --keep draft -o out.jsonl", "reading options"),
        ("--workspace work --tune -o out.jsonl", "other labels"),
        ("--workspace work --use-gold -o out.jsonl", "no gold"),
        ("--workspace . -o out.jsonl", "not a workspace"),
        ("--workspace work --project absent -o out.jsonl", "no project"),
        ("--workspace work -o export.jsonl", "input"),
        ("--workspace work -o work/decisions-export.sqlite", "Choose another name"),
    ],
)
def test_a_mistake_is_one_message(work, tmp_path, capsys, arguments, words):
    assert main(["aggregate", *arguments.split()]) == 2
    assert words in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out.jsonl").exists() and len(work.decisions()) == 1
