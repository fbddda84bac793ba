"""The organiser's board, and the notebook that shows it."""

import re

import pandas as pd
import pytest
from browser import MARKUP, chromium, click_on, lab, page  # noqa: F401
from collect_helpers import RIGHT, WRONG, desk_of, make_job, work
from playwright.sync_api import expect

from crowdlab.collect import Rules
from crowdlab.ui.collect.board import JobBoard, worker_histograms
from crowdlab.ui.kit.svg import chart_markup


@pytest.mark.parametrize("judgments", [[3], [3, 3], [1, 2, 2, 2], [5, 9, 30]])
def test_charts_of_counts_have_whole_ticks(judgments):
    drawn = chart_markup(worker_histograms(pd.DataFrame({"judgments": judgments, "f1": 0.5})))
    axes = re.findall(r'role-axis-label"(.*?)</g>', drawn)
    counts = [re.findall(r">([^<]+)</text>", axis) for axis in axes if "%" not in axis]
    assert len(counts) == 3
    for labels in counts:
        assert len(set(labels)) == len(labels) > 1 and all(map(str.isdigit, labels))


def test_the_board_of_a_job_that_nobody_has_begun(tmp_path):
    board = JobBoard(make_job(tmp_path))
    assert "no correction round" in board.correction.value
    assert "No text with gold" in board.votes.children[0].value


@pytest.mark.browser
def test_the_notebook_follows_a_running_job(lab, page):
    lenient = Rules(training=0, min_trust=0)
    job = make_job(lab.folder, count=10, gold=10, judgments=2, rules=lenient)
    work(desk_of(job, MARKUP))
    notebook = lab.folder / "08-collect.ipynb"
    notebook.write_text(notebook.read_text().replace("job_file = None", "job_file = 'test.job'"))
    page.set_viewport_size({"width": 1280, "height": 3000})
    lab.run(page, notebook.name)
    expect(page.get_by_role("row").filter(has_text=MARKUP).first).to_contain_text("2 of 2")
    overall = page.get_by_role("row").filter(has_text="(all)").first
    expect(overall).to_have_text(re.compile(r"100\.0100\.0100\.0"))

    work(desk_of(job, "ben"), lambda task: (WRONG + RIGHT[1:],))
    page.get_by_role("button", name="Refresh").click()
    expect(overall).to_have_text(re.compile(r"66\.7100\.080\.0"))
    readout = page.locator(".widget-readout")
    readout.fill("0.6")
    readout.press("Enter")
    expect(page.get_by_text("By label, at 0.60")).to_be_visible()
    expect(overall).to_have_text(re.compile(r"100\.050\.066\.7"))
    page.get_by_label("Platform fee, %").fill("100")
    page.keyboard.press("Tab")
    expect(page.locator(".cl-tiles", has_text="cost of round 1")).to_contain_text("1.20")
    expect(page.locator(".cl-tiles > div", has_text="cost of the job")).to_contain_text("1.20")

    annotator = page.locator(".cl-annotator")  # the same page as is served, on a scratch job
    expect(annotator).to_contain_text("Training: 4 more")
    view = annotator.locator(".cl-span-view")
    click_on(view, view.locator(".cl-text").first.inner_text().split()[0], clicks=2)
    page.keyboard.press("3")
    expect(annotator.locator(".cl-answer tr")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(annotator).to_contain_text("Your last answer is saved")
    expect(annotator).to_contain_text("Expected")
