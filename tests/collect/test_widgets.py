"""The annotator's page under the messages that a browser sends, and the organiser's board."""

import re
import sqlite3

import pytest
from browser import MARKUP, chromium, lab, page  # noqa: F401
from collect_helpers import RIGHT, WRONG, desk_of, make_job, work
from playwright.sync_api import expect

from crowdlab import Span
from crowdlab.collect import Rules, start_round
from crowdlab.ui.collect import annotator
from crowdlab.ui.collect.annotator import Annotator
from crowdlab.ui.collect.board import JobBoard


class Browser:
    def __init__(self, desk):
        self.page = Annotator(desk)
        self.notice, self.view, self.below = self.page.children[1].children[0].children

    def gesture(self, kind, **details):
        self.view._handle_custom_msg({"type": kind, "serial": self.view._serial, **details}, [])

    def select(self, start, end):
        self.gesture("drag", range=[start, end], add=False)

    def action(self, verb):
        return re.search(rf'data-action="({verb}[^"]*)"', self.below.value)[1]

    def click(self, action):
        self.below._handle_custom_msg({"action": action}, [])

    @property
    def spans(self):
        return tuple(self.view.passages[0].rows[0].spans)


@pytest.fixture
def correcting(tmp_path):
    job = make_job(tmp_path, count=3, gold=0, judgments=1)
    work(desk_of(job, "ana"))
    start_round(job, "correct")
    return job, Browser(desk_of(job, "ben"))


def test_a_double_click_or_a_bouncing_key_acts_once(correcting, monkeypatch):
    job, browser = correcting
    monkeypatch.setattr(annotator, "_BOUNCE", 1e9)
    for verb in ("remove", "submit"):
        action = browser.action(verb)
        browser.click(action)
        browser.click(action)
    browser.gesture("key", key="Enter")
    assert [answer.judgment.spans for answer in job.answers()] == [RIGHT[1:]]


def test_a_clicked_span_is_reshaped_and_a_fresh_selection_is_added(correcting):
    _, browser = correcting
    browser.gesture("span", at=[0, 0, 0])
    browser.gesture("end-by-character", step=-1)
    assert browser.spans == (Span(0, 6, "DRUG"), RIGHT[1])
    browser.gesture("span", at=[0, 0, 1])
    browser.select(8, 9)
    browser.gesture("label", label="DOSE")
    assert browser.spans == (Span(0, 6, "DRUG"), Span(8, 9, "DOSE"), RIGHT[1])
    browser.gesture("end-by-character", step=1)  # with no selection, the span just marked
    browser.gesture("label", label="DRUG")
    assert browser.spans == (Span(0, 6, "DRUG"), Span(8, 11, "DRUG"), RIGHT[1])
    browser.gesture("span", at=[0, 0, 0])
    browser.gesture("key", key="Delete")
    assert len(browser.spans) == 2


def test_nothing_is_handed_in_by_mistake(tmp_path, monkeypatch):
    monkeypatch.setattr(annotator, "_BOUNCE", 0)
    job = make_job(tmp_path)
    browser = Browser(desk_of(job, "ana"))
    browser.gesture("key", key="Enter")
    assert "Nothing is marked yet" in browser.below.value
    browser.select(0, 7)
    browser.gesture("key", key="n")
    assert "Choose a label" in browser.below.value
    browser.gesture("label", label="DRUG")
    browser.gesture("key", key="n")
    assert "Remove what is marked" in browser.below.value
    ticket = browser.action("submit").split(":")[1]
    for junk in ("", "quiz", "next", "choose:0:0", f"unlink:x:{ticket}", f"kind:{ticket}", ticket):
        browser.click(junk)
    assert (job.answers(), browser.spans) == ([], RIGHT[:1])
    assert "did not work" not in browser.notice.value


def test_a_failed_save_keeps_the_draft_and_shows_no_path(correcting, monkeypatch, caplog):
    job, browser = correcting
    browser.click(browser.action("remove"))
    other = sqlite3.connect(job.store.path)
    other.execute("BEGIN IMMEDIATE")
    job.store.run("PRAGMA busy_timeout = 0")
    browser.click(browser.action("submit"))
    assert "Try again" in browser.notice.value and "test.job" not in browser.notice.value
    assert "test.job: database is locked" in caplog.text
    other.close()
    browser.click(browser.action("submit"))
    assert [answer.judgment.spans for answer in job.answers()] == [RIGHT[1:]]


def test_the_board_of_a_job_that_nobody_has_begun(tmp_path):
    board = JobBoard(make_job(tmp_path))
    assert "no correction round" in board.correction.value
    assert "No unit with gold" in board.votes.children[0].value


@pytest.mark.browser
def test_the_notebook_follows_a_running_job(lab, page):
    lenient = Rules(training=0, min_trust=0)
    job = make_job(lab.folder, count=10, gold=10, judgments=2, rules=lenient)
    work(desk_of(job, MARKUP))
    notebook = lab.folder / "08-collect.ipynb"
    notebook.write_text(notebook.read_text().replace("job_file = None", "job_file = 'test.job'"))
    page.set_viewport_size({"width": 1280, "height": 3000})
    lab.run(page, notebook.name)
    expect(page.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("2 of 2")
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
