"""Against a real llama.cpp server, which tests/llama_server.py installs."""

import json
import os
from pathlib import Path

import llama_server as llama
import pytest

import crowdlab
from crowdlab.cli import main

pytestmark = pytest.mark.real_data
SCHEMA = """
instructions = "Mark the names of drugs."
[labels]
DRUG = "The name of a drug"
[[examples]]
text = "He takes aspirin every day."
spans = { aspirin = "DRUG" }
[[examples]]
text = "The doctor stopped warfarin."
spans = { warfarin = "DRUG" }
"""
TEXTS = {"a": "She takes metformin every day.", "b": "The nurse stopped heparin."}


@pytest.fixture(scope="module")
def address(data_folder, tmp_path_factory):
    if not llama.INSTALLED.exists():
        stop = pytest.fail if os.environ.get("CROWDLAB_REQUIRE_DATA") else pytest.skip
        stop("needs llama.cpp: run python tests/llama_server.py")
    llama.convert(data_folder.parent / "tools" / "to_gguf.py")
    with llama.running(tmp_path_factory.mktemp("llama")) as running:
        yield running


@pytest.fixture
def annotate(address, project, monkeypatch, capsys):
    def annotate(texts, flags, key=llama.KEY, schema=SCHEMA):
        monkeypatch.setenv("LLAMA_KEY", key)
        lines = (json.dumps({"id": name, "text": text}) for name, text in texts.items())
        Path("texts.jsonl").write_text("\n".join(lines))
        Path("schema.toml").write_text(schema)
        words = f"annotate texts.jsonl -o answers.jsonl --schema schema.toml --base-url {address}"
        words += f" --key-env LLAMA_KEY --set temperature=0 --model {llama.MODEL} {flags}"
        return main(words.split()), capsys.readouterr().err

    return annotate


def test_from_texts_to_a_consensus(annotate):
    """The server gives its one model any name. The third text does not fit its context."""
    code, said = annotate(TEXTS | {"long": "word " * 3000}, "--model twin --max-tokens 60")
    assert code == 0, said
    assert "answered 400" in said
    answers = crowdlab.read("answers.jsonl")
    assert [len(unit.judgments) for unit in answers] == [2, 2, 0]
    assert answers["a"].judgments[0].meta["input_tokens"] > 100
    assert main(["aggregate", "answers.jsonl", "-o", "consensus.jsonl"]) == 0
    lines = map(json.loads, Path("consensus.jsonl").read_text().splitlines())
    found = [[line["text"][s["start"] : s["end"]] for s in line["spans"]] for line in lines]
    assert found == [["metformin"], ["heparin"], []]


def test_the_server_enforces_the_form_of_attributes(annotate):
    schema = SCHEMA + '[[text_labels]]\nname = "topic"\nchoices = ["drugs", "sport"]\n'
    schema += '[[attributes]]\nname = "status"\nchoices = ["taken", "stopped"]'
    code, said = annotate({"a": TEXTS["a"]}, "--max-tokens 120", schema=schema)
    assert code == 0, said
    (answer,) = crowdlab.read("answers.jsonl")[0].judgments
    assert ([*answer.attributes], [*answer.spans[0].attributes]) == (["topic"], ["status"])


def test_a_cut_reply(annotate):
    code, said = annotate(TEXTS, "--max-tokens 5")
    assert code == 2
    assert "cut short" in said


def test_a_bad_key(annotate):
    code, said = annotate(TEXTS, "", key="not-the-right-key")
    assert code == 2
    assert "did not accept the key" in said
