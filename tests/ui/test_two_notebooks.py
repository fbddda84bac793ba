"""Two notebooks open at once, each with its own kernel, never disagree about a project."""

import json
import os
import re
import shutil
import signal

import pytest
from browser import chromium, lab, page, visit  # noqa: F401
from playwright.sync_api import expect
from tiny import unit
from ui_helpers import disputed

import crowdlab
from crowdlab import Corpus
from crowdlab.workspace import Workspace

pytestmark = pytest.mark.browser


@pytest.fixture
def other(chromium):
    with visit(chromium) as page:
        yield page


@pytest.fixture
def work(lab):
    yield Workspace(lab.folder / "crowdlab-work")
    lab.close_kernels()
    shutil.rmtree(lab.folder / "crowdlab-work", ignore_errors=True)
    for path in lab.folder.glob("*.jsonl*"):
        path.unlink()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def states(page, words):
    """Wait until every panel says that this is what it used."""
    lines = page.locator(".cl-basis")
    expect(lines.first).to_contain_text(words)
    expect(lines.filter(has_not_text=words)).to_have_count(0)


def save(lab, page, name):
    """Type a name and click at once, as people do. Gives the lines of the file."""
    box = page.locator(".cl-form", has_text="Save the labels").locator("input[type=text]")
    box.fill("")
    box.press_sequentially(name)
    button(page, "Save the labels").dblclick()
    expect(page.locator(".cl-good", has_text=name)).to_be_visible()
    return [*map(json.loads, (lab.folder / name).read_text("utf-8").splitlines())]


def load(page, name):
    page.get_by_label("Your export").fill(name)
    button(page, "Load").click()


def test_exclusions_options_and_methods_stay_with_their_project(lab, work, page, other):
    disputed(lab.folder / "first.jsonl")
    velka = [(0, 5, "PER")]
    second = Corpus([unit("u1", "Velka sang", a=velka), unit("u2", "Dorin sang", a=velka, e=velka)])
    crowdlab.write(second, lab.folder / "second.jsonl")
    crowdlab.write(
        crowdlab.Majority().fit_predict(crowdlab.read(lab.folder / "first.jsonl")),
        lab.folder / "right.jsonl",
    )
    options = {"label_names": {"PER": "NAME"}, "gold": lab.folder / "right.jsonl"}
    work.choose(lab.folder / "first.jsonl", "majority", options)
    lab.run(page, "01-consensus.ipynb")
    lab.run(other, "02-workers.ipynb")
    page.get_by_placeholder("Search the text").fill("Mirel")
    expect(page.locator(".cl-count")).to_have_text("1 of 1 passages")
    assert len(save(lab, page, "all.jsonl")[0]["spans"]) == 2

    # An exclusion in one notebook, by a double click, reaches the other.
    other.locator("tr[data-action='row:a']").click()
    button(other, "Exclude this worker").dblclick()
    states(page, "excluded workers: a;")
    expect(other.locator(".cl-good", has_text="Without a")).to_contain_text("1 removed")
    expect(page.get_by_text("was saved before the latest change")).to_be_visible()
    (span,) = save(lab, page, "without.jsonl")[0]["spans"]
    assert (span["label"], "marked_by" in span, work.excluded) == ("NAME", False, ["a"])
    page.get_by_label("Name the workers").check()
    assert save(lab, page, "named.jsonl")[0]["spans"][0]["marked_by"] == ["b", "c", "d"]

    # An unrelated export also has a worker called a.
    load(page, "second.jsonl")
    for each in (page, other):
        states(each, "Project second. Data: second.jsonl; method: majority; excluded workers: none")
    expect(page.get_by_placeholder("Search the text")).to_have_value("")
    expect(page.get_by_label("Name the workers")).not_to_be_checked()
    expect(other.locator("tr[data-action^='row:']")).to_have_count(2)
    assert [each["spans"][0]["label"] for each in save(lab, page, "new.jsonl")] == ["PER", "PER"]

    # The dropdown names the method of the results, also when another cannot be fitted.
    method = page.get_by_label("Method", exact=True)
    method.select_option("trust-vote")
    expect(page.locator(".cl-error")).to_contain_text("trust")
    expect(method).to_have_value("majority")
    method.select_option("simple-vote")
    states(other, "method: simple-vote")

    # The first project has lost nothing, and its exclusion can be undone from any notebook.
    button(other, "first").click()
    states(page, "reading options: label-names, gold; method: majority; excluded workers: a;")
    expect(method).to_have_value("majority")
    button(page, "Bring back a").click()
    states(other, "excluded workers: none")


def test_decisions_give_the_same_labels_everywhere_and_after_a_restart(lab, work, page, other):
    crowdlab.write(crowdlab.read("sample")[:40].without_gold(), lab.folder / "export.jsonl")
    work.choose(lab.folder / "export.jsonl", "dawid-skene")
    untouched = work.consensus.spans
    lab.run(other, "07-train.ipynb")
    lab.run(page, "05-review.ipynb")

    def take(number):
        page.keyboard.press("Shift+A")
        expect(page.get_by_text(re.compile(f" {number} decisions? saved"))).to_be_visible()

    # The keys reach the review from the queue too, and never JupyterLab.
    cells = page.locator(".jp-CodeCell").count()
    button(page, "Queue").click()
    page.locator("tr[data-action='row:2']").click()
    expect(page.get_by_text("Question 2", exact=True)).to_be_visible()
    page.locator(".cl-panel th", has_text="text").click()
    page.keyboard.press("r")
    expect(page.get_by_text("1 decision saved")).to_be_visible()
    assert page.locator(".jp-CodeCell").count() == cells
    for number in range(2, 8):
        take(number)
    take(8)
    page.keyboard.press("u")
    expect(page.get_by_text("7 decisions saved")).to_be_visible()
    before = save(lab, page, "before.jsonl")
    page.locator(".cl-passage-head").click()
    take(8)

    notice = page.locator(".jp-Dialog", has_text="Kernel Restarting")
    page.add_locator_handler(notice, lambda: notice.get_by_role("button").last.click())
    os.kill(int(lab.evaluate(page, "__import__('os').getpid()")), signal.SIGKILL)
    expect(page.get_by_text("The kernel has stopped").first).to_be_visible()
    page.wait_for_function(
        "jupyterapp.shell.currentWidget.sessionContext.session.kernel.status === 'idle'"
    )
    lab.command(page, "notebook:run-all-cells")
    expect(page.get_by_text("The kernel has stopped")).to_have_count(0)
    page.get_by_role("button", name="Undo").dblclick()
    expect(page.get_by_text("7 decisions saved")).to_be_visible()
    assert save(lab, page, "after.jsonl") == before
    assert work.consensus.spans != untouched

    button(page, "Save a report").click()
    expect(page.get_by_text("Wrote a report")).to_be_visible(timeout=180_000)
    report = (lab.folder / f"{work.project}-report.html").read_text("utf-8")
    assert f"<b>{sum(len(each['spans']) for each in before)}</b><span>spans</span>" in report
    assert "review decisions: 7" in report

    # The training notebook was open all along, and a typed path keeps the reviews.
    states(other, "review decisions: 7")
    shutil.copy(lab.folder / "export.jsonl", lab.folder / "copy.jsonl")
    other.get_by_label("Data", exact=True).fill("copy.jsonl")
    other.get_by_label("Tagger", exact=True).select_option("crf")
    button(other, "Start").click()
    decided = work.decisions()["id"].nunique()
    run = other.locator(".cl-panel tr", has_text="#1 crf")
    expect(run).to_contain_text(re.compile(f"copy.*{decided} final answers"))

    # Any decision can be opened from the list and withdrawn.
    button(page, "Decisions").click()
    third = work.decisions().iloc[2]
    page.locator(f"[data-action='open:{third.name}']").click()
    expect(page.locator(".cl-passage-title")).to_have_text(third["id"])
    page.locator(f"[data-action='withdraw:{third.name}']").click()
    states(other, "review decisions: 6")
    assert third.name not in work.decisions().index


def test_no_output_of_a_project_stays_after_a_switch_a_rename_or_a_removal(lab, work, page, other):
    work.choose(disputed(lab.folder / "export.jsonl"), "majority").switch("sample")
    cells = ["corpus = work.corpus", "print('Workers:', *corpus.workers)"]
    cells += ["ui.quality_chart(work.assessment().table)", "work.corpus.labels", "corpus.name"]
    lab.run(page, "09-good-enough.ipynb")
    expect(page.get_by_text("within a margin of 0.2").first).to_be_visible()
    lab.write("own.ipynb", "from crowdlab import ui\nwork = ui.open_workspace()", *cells)
    lab.run(other, "own.ipynb")
    notices, printed = other.locator(".cl-stamp:visible"), other.get_by_text("Workers: w01")
    expect(printed).to_be_visible()
    expect(notices).to_have_count(0)

    page.get_by_label("Margin").fill("0.05")
    page.get_by_label("Margin").press("Enter")
    expect(page.get_by_text("within a margin of 0.05").first).to_be_visible()
    expect(notices).to_have_count(4)
    expect(printed).to_be_visible()

    button(page, "export").click()
    expect(page.get_by_text("Name the experts under Groups")).to_be_visible()
    for each in (page, other):
        outputs = each.locator(".jp-OutputArea-child:visible")
        expect(outputs.filter(has_text=re.compile("w0|MED_NAME"))).to_have_count(0)
    for cell in (2, 4):  # the first still has the sample's `corpus`
        other.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {cell}")
        lab.command(other, "notebook:run-cell")
    expect(other.get_by_text("('LOC', 'PER')")).to_be_visible()
    expect(printed).to_be_hidden()
    expect(notices).to_have_count(3)

    button(page, "Rename or remove…").click()
    page.get_by_label("Name", exact=True).fill("pilot")
    button(page, "Rename").click()
    expect(button(other, "pilot")).to_be_visible()
    expect(notices).to_have_count(3)
    button(other, "Rename or remove…").click()
    button(other, "Remove pilot").dblclick()
    expect(page.get_by_text("within a margin of 0.05").first).to_be_visible()
    assert [*work.catalog.removed] == ["pilot"]


def test_a_review_learns_by_itself_and_moves_nothing_in_another_tab(lab, work, page, other):
    marks = {"a": [(0, 5, "PER")], "b": [(0, 5, "PER")], "c": []}
    work.choose(Corpus(unit(str(n), f"Mirel ran {n} miles", **marks) for n in range(30)))
    for name, tab in {"ours.ipynb": page, "theirs.ipynb": other}.items():
        lab.write(name, "from crowdlab import ui\ndesk = ui.ReviewPanel(ui.open_workspace())\ndesk")
        lab.run(tab, name)
        tab.locator(".cl-passage-head").click()
    other.keyboard.press("p")
    expect(other.get_by_text("Question 30", exact=True)).to_be_visible()
    other.keyboard.press("ArrowRight")
    expect(other.locator(".cl-selected")).to_have_count(1)
    waiting = other.locator(".cl-spans").inner_text()

    for number in range(1, 11):
        page.keyboard.press("x" if number % 2 else "Enter")
        expect(page.get_by_text(f"Question {number + 1}", exact=True)).to_be_visible()
    expect(page.get_by_text("Your last 10 answers mended 5 errors")).to_be_visible()
    shown = page.locator(".cl-spans").inner_text()
    lab.evaluate(page, "desk.review._learner._coming.result()")
    assert page.locator(".cl-spans").inner_text() == shown
    page.keyboard.press("Enter")
    expect(page.get_by_text("Question 12", exact=True)).to_be_visible()
    assert lab.evaluate(page, "len(desk.review._learner.latest.outcome.decisions)") == "10"

    expect(other.get_by_text("11 decisions saved")).to_be_visible()
    assert other.locator(".cl-spans").inner_text() == waiting
    expect(other.locator(".cl-selected")).to_have_count(1)
