"""`crowdlab train` and `crowdlab tag`."""

import json

import pytest

from crowdlab import Tagger, write
from crowdlab.cli import main
from crowdlab.neural.bilstm import Descent

QUICK = ["--set", "vectors=random", "--set", "epochs=2", "--set", "width=8"]


@pytest.fixture
def here(tmp_path, monkeypatch, crowd):
    monkeypatch.chdir(tmp_path)
    write(crowd, "crowd.jsonl")
    return tmp_path


def test_train_then_tag_plain_text(here, capsys):
    (here / "note.txt").write_text("🙂 Hello.\nThen Ben stopped folic acid.\n", "utf-8")
    assert (
        main(["train", "crowd.jsonl", "-o", "model", "--tagger", "crf", "--consensus", "majority"])
        == 0
    )
    assert main(["tag", "model", "note.txt", "-o", "out.jsonl"]) == 0

    [unit] = map(json.loads, (here / "out.jsonl").read_bytes().splitlines())
    last = unit["spans"][-1]
    assert (unit["text"][last["start"] : last["end"]], last["label"]) == ("folic acid", "DRUG")
    assert 0.5 < last["confidence"] <= 1
    printed = capsys.readouterr()
    assert printed.out == "" and "in 1 text to out.jsonl" in printed.err


def test_gold_is_learned_only_on_request_and_scores_the_output(here, crowd, capsys):
    write(crowd.without_workers(["ana", "ben"]), "lazy.jsonl")
    for flags, recall in [("", "50.0%"), ("--use-gold", "100.0%"), ("--consensus gold", "100.0%")]:
        assert main(f"train lazy.jsonl -o model --tagger crf {flags}".split()) == 0
        assert main(["tag", "model", "crowd.jsonl", "-o", "out.jsonl"]) == 0
        assert f"recall {recall}" in capsys.readouterr().err


def test_trains_on_an_exported_consensus(here):
    assert main(["aggregate", "crowd.jsonl", "-o", "final.jsonl", "--method", "majority"]) == 0
    assert main(["train", "final.jsonl", "-o", "model", "--tagger", "crf"]) == 0
    assert len(Tagger.load("model").tag("Ben takes insulin daily.")) == 2


def test_the_same_command_resumes(here, monkeypatch, capsys):
    command, train = ["train", "crowd.jsonl", *QUICK, "-o"], Descent.train

    def interrupted(self, epoch):
        if epoch:
            raise KeyboardInterrupt
        return train(self, epoch)

    with monkeypatch.context() as patch:
        patch.setattr(Descent, "train", interrupted)
        assert main([*command, "resumed"]) == 130
    assert "same command again" in capsys.readouterr().err and not (here / "resumed").exists()

    assert main([*command, "resumed"]) == main([*command, "whole"]) == 0
    assert "after epoch 1" in capsys.readouterr().err and not list(here.glob("*.checkpoint"))
    first, second = (here / name / "weights.safetensors" for name in ("resumed", "whole"))
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train crowd.jsonl -o model --set epoch=3", "one of: vectors, epochs"),
        ("train crowd.jsonl -o model --set epochs=many", "Give a whole number"),
        ("train crowd.jsonl -o model --set dropout=nan", "Give a number"),
        ("train crowd.jsonl -o model --set vectors=./glove.txt", "not a file or folder here"),
        ("train crowd.jsonl -o crowd.jsonl", "is an input too"),
        ("train crowd.jsonl -o crowd.jsonl/model", "crowd.jsonl is a file"),
        ("train crowd.jsonl -o .", "holds the input"),
        ("tag crowd.jsonl crowd.jsonl -o out.jsonl", "not a saved tagger"),
    ],
)
def test_mistakes_exit_2_and_write_nothing(command, message, here, capsys):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert [file.name for file in here.iterdir()] == ["crowd.jsonl"]
