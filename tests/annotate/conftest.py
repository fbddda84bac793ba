import json
import os
from pathlib import Path

import pytest
from chat_mock import chat_service

from crowdlab.cli import main

SCHEMA = 'instructions = "Mark the names."\n[labels]\nPER = "A person"\nLOC = "A place"\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with a schema and six texts, and no setting for any real service."""
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CROWDLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    monkeypatch.chdir(tmp_path)
    Path("schema.toml").write_text(SCHEMA)
    lines = ({"id": f"t{n}", "text": f"on day {n} we all saw Ana and Ben."} for n in range(6))
    Path("texts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path


@pytest.fixture
def mock(project):
    with chat_service() as server:
        yield server


@pytest.fixture
def words(mock):
    given = "annotate texts.jsonl -o answers.jsonl --schema schema.toml --model m --base-url"
    return [*given.split(), mock.url]


@pytest.fixture
def run(words, capsys):
    """Runs the command with more flags, checks its exit code, and gives what it printed."""

    def run(flags="", code=0):
        found, said = main([*words, *flags.split()]), "".join(capsys.readouterr())
        assert found == code, said
        return said

    return run
