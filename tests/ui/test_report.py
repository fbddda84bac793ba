"""`crowdlab report` writes one file that opens offline."""

import pytest
from browser import MARKUP, chromium, page  # noqa: F401
from playwright.sync_api import expect
from ui_helpers import LABEL, WORKER, disputed, marked_up

from crowdlab.cli import main
from crowdlab.workspace import Workspace


@pytest.mark.browser
def test_the_report_is_whole_and_keeps_text_as_text(page, tmp_path):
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
    assert headings == ["Agreement", "Workers", "Top disputes", "Scores"]
    expect(page.get_by_text("Excluded workers: ben.")).to_be_visible()
    expect(page.locator(".cl-chart svg")).to_have_count(2)
    assert MARKUP in "".join(page.locator(".cl-text").all_text_contents())
    expect(page.locator(".cl-label", has_text=LABEL).first).to_be_visible()
    expect(page.locator("th", has_text=WORKER).first).to_be_visible()
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)


def test_a_failure_in_the_notebook_is_one_message_and_leaves_the_old_report(tmp_path, capfd):
    source, output = disputed(tmp_path / "export.jsonl"), tmp_path / "report.html"
    output.write_text("old")
    assert main(["report", str(source), "-o", str(output), "--method", "trust-vote"]) == 2
    errors = capfd.readouterr().err
    assert "trust" in errors.splitlines()[-1]
    assert "Traceback" not in errors and "WARNING" not in errors
    assert output.read_text() == "old"
