"""Every notebook runs as it is: under nbval on the sample, and under papermill on a real export."""

import json
import re
import shutil
import subprocess
import sys

import nbformat
import papermill
import pytest

import crowdlab
from crowdlab.storage.files import bundled
from crowdlab.workspace import Workspace
from crowdlab.workspace.lab.headless import OwnKernel

ROOT = bundled("notebooks")
NOTEBOOKS = sorted(path for path in ROOT.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
EXPORT = "label-studio/leoka-team-1.json"
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def run(path, folder, **parameters):
    """The notebook's outputs, with the final state of its widgets, as text."""
    options = {"cwd": folder, "progress_bar": False, "kernel_manager_class": OwnKernel}
    done = papermill.execute_notebook(path, None, parameters, **options)
    return json.dumps(done, ensure_ascii=False)


@each_notebook
def test_has_parameters_and_no_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert sum("parameters" in cell.metadata.get("tags", ()) for cell in code) == 1
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert "widgets" not in notebook.metadata


@each_notebook
def test_links_lead_to_notebooks(path):
    for name in re.findall(r"\]\(([\w./-]+\.ipynb)\)", path.read_text("utf-8")):
        assert (path.parent / name).is_file()


@each_notebook
def test_prose_calls_a_text_a_text(path):
    for cell in nbformat.read(path, as_version=4).cells:
        prose = cell.source if cell.cell_type == "markdown" else re.findall("#.*", cell.source)
        assert not re.search(r"(?<!`)\bunits?\b", str(prose))


@pytest.mark.real_data
@each_notebook
def test_runs_under_papermill_on_an_export(path, exports_folder, tmp_path):
    """A notebook carries on with the data that was last chosen in its folder, or brings its own."""
    options = {"groups": "experts=user17973*"} if path.stem == "09-good-enough" else None
    Workspace(tmp_path / "crowdlab-work").choose(exports_folder / EXPORT, options=options)
    outputs = run(path, tmp_path)
    # An error in a callback or a repr does not stop a run, but it does leave these behind.
    assert '"output_type": "error"' not in outputs
    assert "cl-note cl-error" not in outputs
    assert "has gold for only" not in outputs  # the rehearsed job sets a good example


@each_notebook
def test_runs_under_nbval_on_the_sample(path, tmp_path):
    shutil.copy(path, tmp_path)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "nbval.plugin", "--nbval-lax"]
    command += ["--nbval-current-env", "--disable-plugin-autoload", path.name]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.real_data
def test_the_first_notebook_aggregates_ner(data_folder, tmp_path):
    first = ROOT / "01-consensus.ipynb"
    outputs = run(first, tmp_path, source="ner", method="hmm-crowd", output="out.jsonl")
    expected = crowdlab.HMMCrowd().fit_predict(crowdlab.read("ner"))
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    written = [[crowdlab.Span(s["start"], s["end"], s["label"]) for s in e["spans"]] for e in lines]
    assert written == list(map(list, expected.spans))
    assert f"<span>{100 * crowdlab.evaluate(expected).f1:.1f}<small>" in outputs


@pytest.mark.real_data
def test_the_notebook_on_systems_shows_the_published_scores(exports_folder, tmp_path):
    source = str(exports_folder / "mqm" / "mqm_ted_ende.tsv")
    outputs = run(ROOT / "10-systems.ipynb", tmp_path, source=source)
    for system, score in (("ref", 0.91), ("Facebook-AI", 1.06), ("Nemo", 2.14)):
        assert re.search(rf"\\n{system} +{score} ", outputs)


def test_a_bad_source_fails_a_headless_run(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError) as failure:
        run(ROOT / "01-consensus.ipynb", tmp_path, source="absent.json")
    assert failure.value.ename == "InputError"
    assert "absent.json" in failure.value.evalue
    assert failure.value.traceback == [failure.value.evalue]
