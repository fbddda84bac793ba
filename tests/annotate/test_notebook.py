"""The notebook's cells, run in this process: the demonstration, and a user's own project."""

import json
import socket
from pathlib import Path

import altair as alt
import nbformat
import pytest

import crowdlab
from crowdlab.storage.files import bundled


@pytest.fixture
def run_cells(project):
    def run_cells(**parameters):
        cells = nbformat.read(bundled("notebooks") / "11-annotate.ipynb", as_version=4).cells
        names = {"display": print}
        for cell in (each for each in cells if each.cell_type == "code"):
            exec(cell.source, names)
            names |= parameters if cell.metadata.get("tags") else {}
        return names

    with alt.renderers.enable():
        yield run_cells


def test_the_demonstration_needs_no_network(run_cells, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it opened a connection"))
    names = run_cells()
    assert "study drug" in names["found"].examples
    assert crowdlab.evaluate(names["labels"], names["key"].gold).f1 > 0.85
    assert "warfarin" in [span.covered(names["text"]) for span in names["model"].tag(names["text"])]


def test_a_project_pays_for_nothing_before_it_is_told_to(run_cells, mock):
    texts = (json.dumps({"text": f"{'so ' * 60}we saw Ana on day {n}."}) for n in range(40))
    Path("texts.jsonl").write_text("\n".join(texts))
    own = {"texts": "texts.jsonl", "base_url": mock.url, "models": ["m"]}
    with pytest.raises(crowdlab.InputError, match="Mark the texts"):
        run_cells(**own)
    assert not mock.seen

    sample = Path("crowdlab-annotate/sample.jsonl")
    lines = [json.loads(line) for line in sample.read_text().splitlines()]
    for line in lines[:10]:
        line["spans"] = [{"start": 187, "end": 190, "label": "PER"}]
    sample.write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(crowdlab.InputError, match="go_ahead"):
        run_cells(**own, checked=sample)
    assert len(mock.seen) == 10

    run_cells(**own, checked=sample, go_ahead=True)
    assert len(mock.seen) == 40
    assert crowdlab.Tagger.load("crowdlab-annotate/crf-tagger").labels_ == ("PER",)
