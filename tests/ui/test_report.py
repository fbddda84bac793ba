"""`crowdlab report` writes one file that opens offline."""

import re
from dataclasses import replace
from html import unescape

import nbformat
import pytest
from browser import MARKUP, chromium, page, visit  # noqa: F401
from playwright.sync_api import expect
from ui_helpers import LABEL, WORKER, disputed, marked_up

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit
from crowdlab.cli import main
from crowdlab.datasets.sample import SAMPLE_CROWD
from crowdlab.datasets.simulate import simulate
from crowdlab.storage.files import bundled
from crowdlab.ui import html_report
from crowdlab.workspace import Workspace

NOTEBOOK = bundled("notebooks") / "report.ipynb"


@pytest.mark.browser
def test_the_report_is_whole_and_keeps_text_as_text(chromium, page, tmp_path):
    source, output = marked_up(tmp_path / "{crowd}'s.jsonl"), tmp_path / "report.html"
    work = Workspace(tmp_path / "work").choose(source)
    work.exclude(["ben"])
    kept = (work.folder / "workspace.json").read_bytes()
    command = ["report", str(source), "-o", str(output), "--method", "majority"]
    assert main([*command, "--workspace", str(work.folder)]) == 0
    assert (work.folder / "workspace.json").read_bytes() == kept
    assert str(tmp_path) not in output.read_text("utf-8")

    page.goto(output.as_uri())
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], headings[3]) == ("How good the labels are", "What to do next")
    expect(page.get_by_text("excluded workers: ben;").first).to_be_visible()
    expect(page.locator(".cl-chart svg")).to_have_count(2)
    assert MARKUP in "".join(page.locator(".cl-text").all_text_contents())
    expect(page.locator(".cl-label", has_text=LABEL).first).to_be_visible()
    expect(page.locator("th", has_text=WORKER).first).to_be_visible()
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    expect(page.locator(".cl-chart", has_text="Precision and recall")).to_contain_text("ana")

    with visit(chromium, java_script_enabled=False) as plain:
        plain.goto(output.as_uri())
        dispute = plain.locator(".cl-passage").first
        expect(dispute).to_contain_text(MARKUP)
        expect(dispute.locator("tr", has_text="ana").locator("mark")).to_have_text(
            ["Mirel", "Ossin"]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [("--method trust-vote", "trust"), ("--notebook own.ipynb", "cell 2 (KeyError: 'mine')")],
)
def test_a_failure_is_one_message_and_leaves_the_old_report(
    options, message, tmp_path, capfd, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells = [nbformat.v4.new_code_cell("{}['mine']")]
    nbformat.write(notebook, "own.ipynb")
    source, output = disputed(tmp_path / "export.jsonl"), tmp_path / "report.html"
    output.write_text("old")
    assert main(["report", str(source), "-o", str(output), "--force", *options.split()]) == 2
    errors = capfd.readouterr().err
    assert message in errors.splitlines()[-1]
    assert "Traceback" not in errors and "WARNING" not in errors
    assert output.read_text() == "old"


def test_control_characters_do_not_end_the_report(tmp_path):
    marks = Judgment("a\x0b", (Span(0, 5, "P\x01\uffff"),)), Judgment("b")
    crowdlab.write(Corpus([Unit("u", "Mirel\x00\x0c\x1b ran.", marks)]), tmp_path / "in.jsonl")
    assert main(["report", str(tmp_path / "in.jsonl"), "-o", str(tmp_path / "out.html")]) == 0
    assert "Mirel" in (tmp_path / "out.html").read_text("utf-8")


def test_a_majority_that_cannot_fit_leaves_out_only_its_table(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise crowdlab.InputError("Too many labels.")

    work = Workspace(tmp_path).choose(disputed(tmp_path / "export.jsonl"), "simple-vote")
    monkeypatch.setattr(crowdlab.Majority, "fit", refuse)
    shown = html_report.scores(work).data
    assert "<span>spans</span>" in shown and "majority" not in shown


def test_an_edited_notebook_changes_the_report_by_its_edits_alone(tmp_path):
    source, output = disputed(tmp_path / "export.jsonl"), tmp_path / "report.html"

    def words(*own):
        assert main(["report", str(source), "-o", str(output), *own]) == 0
        body = output.read_text("utf-8").partition("<main")[2].partition("</main>")[0]
        return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())

    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells[0].source = notebook.cells[0].source.replace("out = []", "out = ['data']")
    notebook.cells.append(nbformat.v4.new_markdown_cell("Thanks, all."))
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    before, heading, _ = words().partition(" The data Made by ")
    assert heading and "Krippendorff's" in before
    assert words("--notebook", str(tmp_path / "mine.ipynb")) == f"{before} Thanks, all."


@pytest.mark.browser
def test_the_report_gives_verdicts_and_shows_what_was_asked(page, tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "report.html"
    crowd = simulate(crowdlab.read("sample"), SAMPLE_CROWD, per_unit=11)
    asked = (replace(unit, meta={"question": MARKUP}) for unit in crowd)
    crowdlab.write(crowdlab.Corpus(asked), source)
    options = ["--groups", "experts=w0[1-3],<img src>=w1*", "--costs", "experts=2,w*=0.1"]
    assert main(["report", str(source), "-o", str(output), "--context", "question", *options]) == 0
    page.goto(output.as_uri())
    expect(page.locator("h2", has_text="Are they good enough?")).to_be_visible()
    expect(page.locator("li", has_text="w11 has not shown that it can replace")).to_be_visible()
    expect(page.locator("th", has_text="the consensus of <img src>")).to_be_visible()
    expect(page.get_by_text("Quality against cost")).to_be_visible()
    expect(page.locator("li", has_text="and w12 gave the very same answer")).to_be_visible()
    expect(page.locator(".cl-context").first).to_have_text(MARKUP)
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
