"""The annotator's page under the messages that a browser sends, and the organiser's board."""

import re
import sqlite3

import pandas as pd
import pytest
from browser import MARKUP, chromium, lab, page  # noqa: F401
from collect_helpers import RIGHT, SCHEMA, WRONG, desk_of, make_job, work
from playwright.sync_api import expect

from crowdlab import Span
from crowdlab.collect import Rules, start_round
from crowdlab.ui.collect.annotator import Annotator
from crowdlab.ui.collect.board import JobBoard, worker_histograms
from crowdlab.ui.kit.svg import chart_markup


class Browser:
    """Keeps and sends a journal as journal.js does. `open` gives it a new kernel's page."""

    def __init__(self, desk):
        self.open(desk)
        self.forget()

    def open(self, desk):
        self.page = Annotator(desk)
        self.journal, self.notice, self.view, self.below = (
            self.page.children[1].children[0].children
        )

    def forget(self):
        self.ticket, self.gestures = self.journal._reply["ticket"], []

    def send(self, *gestures):
        self.gestures += gestures
        self.journal._receive(None, {"ticket": self.ticket, "gestures": list(self.gestures)}, [])
        return self.journal._reply

    def gesture(self, kind, **details):
        return self.send({"type": kind, **details})

    def select(self, start, end):
        self.gesture("drag", range=[start, end], add=False)

    def mark(self, span):
        self.select(span.start, span.end)
        self.gesture("label", label=span.label)

    def action(self, verb):
        return re.search(rf'data-action="({verb}[^"]*)"', self.below.value)[1]

    def click(self, action):
        return self.send({"action": action})

    @property
    def spans(self):
        return tuple(self.view.passages[0].rows[0].spans)


@pytest.fixture
def correcting(tmp_path):
    job = make_job(tmp_path, count=3, gold=0, judgments=1)
    work(desk_of(job, "ana"))
    start_round(job, "correct")
    return job, Browser(desk_of(job, "ben"))


def test_a_double_click_or_a_bouncing_key_acts_once(correcting):
    job, browser = correcting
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


def test_nothing_is_handed_in_by_mistake(tmp_path):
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
    for junk in ("", "quiz", "next", "choose:0:0", "unlink:x", "kind", "submit:x"):
        browser.click(junk)
    assert (job.answers(), browser.spans) == ([], RIGHT[:1])
    assert browser.send(None, 3, {"type": "drag"})["applied"] == len(browser.gestures)


def test_a_failed_save_keeps_the_draft_and_shows_no_path(correcting, monkeypatch, caplog):
    job, browser = correcting
    browser.click(browser.action("remove"))
    other = sqlite3.connect(job.store.path)
    other.execute("BEGIN IMMEDIATE")
    job.store.run("PRAGMA busy_timeout = 0")
    reply = browser.click("submit")
    assert "cannot store" in reply["problem"] and "test.job" not in str(reply)
    assert (reply["applied"], reply["outcome"]["state"]) == (1, "")
    assert "test.job: database is locked" in caplog.text
    other.close()
    assert browser.send()["outcome"]["state"] == "saved"
    assert [answer.judgment.spans for answer in job.answers()] == [RIGHT[1:]]


def test_a_journal_gives_the_same_result_wherever_the_kernel_is_replaced(tmp_path):
    drag, label = {"type": "drag", "range": [0, 7]}, {"type": "label", "label": "DRUG"}
    keys = [{"type": "key", "key": key} for key in ("u", "Enter", "n")]
    gestures = [drag, label | {"label": "DOSE"}, keys[0], drag, label, keys[1], keys[2]]
    job = make_job(tmp_path, count=1, gold=0, judgments=99)
    for cut in range(len(gestures) + 1):
        desk = desk_of(job, f"w{cut}")
        browser = Browser(desk)
        browser.send(*gestures[:cut])
        browser.open(desk)
        browser.send(*gestures[cut:])
        assert browser.send()["outcome"] == {
            "ticket": browser.ticket,
            "state": "saved",
            "reason": "",
        }
    assert [answer.judgment.spans for answer in job.answers()] == [RIGHT[:1]] * 8


def test_training_feedback_outlives_a_lost_reply(tmp_path):
    job = make_job(tmp_path, count=60, gold=20, rules=Rules())
    browser = Browser(desk := desk_of(job, "ana"))
    browser.click("nothing")
    browser.open(desk)
    browser.send()
    assert [row.name for row in browser.view.passages[0].rows] == ["Yours", "Expected"]
    assert job.standings()["ana"].practised == 1


@pytest.mark.parametrize("handed_in", [True, False])
def test_another_windows_answer_is_not_called_ones_own(tmp_path, handed_in):
    job = make_job(tmp_path, gold=0)
    desk = desk_of(job, "ana")
    browser = Browser(desk)
    browser.mark(WRONG[0])
    work(desk, limit=1)
    browser.open(desk)
    reply = browser.click("submit" if handed_in else "undo")
    assert reply["outcome"]["state"] == "refused" and "another window" in reply["outcome"]["reason"]
    assert reply["ticket"] == desk.page().task.ticket
    assert [answer.judgment.spans for answer in job.answers()] == [RIGHT]


def test_a_quiz_that_is_sent_twice_costs_one_try(tmp_path):
    quiz = [{"question": "?", "choices": ["yes", "no"], "answer": "no"}]
    job = make_job(tmp_path, schema=SCHEMA | {"quiz": quiz})
    browser = Browser(desk := desk_of(job, "ana"))
    browser.click(browser.action("choose"))
    browser.click("quiz")
    browser.open(desk)
    assert browser.send()["outcome"]["ticket"] == browser.ticket
    assert desk.page().quiz_tries == 1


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
