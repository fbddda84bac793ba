"""The workbench in real JupyterLab, driven with the mouse and keyboard."""

import os
import shutil
import signal

import pytest
from browser import MARKUP, chromium, click_on, drag_over, lab, page, text_box  # noqa: F401
from playwright.sync_api import expect
from ui_helpers import LABEL, WORKER, disputed, marked_up

from crowdlab.workspace import Workspace

pytestmark = pytest.mark.browser


@pytest.fixture(autouse=True)
def fresh_start(lab):
    yield
    lab.close_kernels()
    shutil.rmtree(lab.folder / "crowdlab-work", ignore_errors=True)


def test_an_upload_goes_through_every_panel_and_stays_text(lab, page, tmp_path):
    source = marked_up(tmp_path / "crowd.jsonl")
    with source.open("a") as file:
        file.write("\n".rjust(11_000_000))  # beyond what Jupyter accepts by itself
    lab.run(page, "01-consensus.ipynb")
    expect(page.get_by_role("button", name="Upload")).to_be_in_viewport()  # and not the last cell
    outdated = page.locator(".cl-stamp:visible")
    expect(outdated).to_have_count(0)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").click()
    chooser.value.set_files(source)
    expect(page.get_by_text("Read crowd.jsonl as jsonl.")).to_be_visible()
    expect(page.locator(".cl-count")).to_have_text("1–5 of 12 passages")
    outdated.first.get_by_role("button", name="Run the cells again").click()
    expect(page.locator(".cl-frame").first).to_contain_text(LABEL)
    expect(outdated).to_have_count(0)
    page.get_by_role("button", name="Save the labels").click()
    expect(page.get_by_text("Wrote 24 spans in 12 texts")).to_be_visible()

    names = ("Workers", "Agreement", "Compare", "Review", "NextJudgments")
    opening = "from crowdlab import ui\nwork = ui.open_workspace()"
    lab.write("all.ipynb", opening, *(f"ui.{name}Panel(work)" for name in names))
    assert page.evaluate("window.injected") is None
    lab.run(page, "all.ipynb")
    workers, agreement, compare, review, plan = map(page.locator(".cl-panel").nth, range(1, 6))

    workers.locator("svg [data-action^='worker:w']").first.click()
    expect(workers.locator("h3")).to_have_text(WORKER)
    expect(workers.get_by_role("button", name="missed 12")).to_be_visible()
    expect(workers.locator(".cl-count")).to_have_text("1–4 of 8 passages")
    workers.locator("tr[data-action='row:ana']").click()
    expect(workers.locator("h3")).to_have_text("ana")
    expect(workers.locator("tr[aria-current] th")).to_have_text("ana")
    cell = workers.locator(".cl-chart", has_text="F1 by label").last
    cell.locator("""[data-action^='tag:["w']""").first.click()  # its figure lies over its middle
    expect(workers.locator("h3")).to_have_text(WORKER)

    agreement.locator("tr", has_text=LABEL).click()
    expect(agreement.locator(".cl-label", has_text=LABEL).first).to_be_visible()

    compare.get_by_role("button", name="next page").click()
    expect(compare.locator(".cl-passage-title").first).to_have_text(f"u5{MARKUP}")
    expect(compare.locator(".cl-passage")).to_have_count(5)
    compare.get_by_placeholder("Search").fill("day 1")
    expect(compare.locator(".cl-count")).to_have_text("1–3 of 3 passages")
    compare.get_by_label("Worker", exact=True).select_option(index=3)
    compare.get_by_label("Error", exact=True).select_option("missed")
    expect(compare.locator(".cl-passage")).to_have_count(3)
    compare.get_by_label("Label", exact=True).select_option("PER")
    expect(compare.locator(".cl-passage-title")).to_have_text([f"u11{MARKUP}"])
    compare.locator(".cl-mark").first.click()
    expect(compare.locator(".cl-footer")).to_contain_text(f"“Mirel” as {LABEL}")

    expect(review.locator(".cl-choice").first).to_contain_text(LABEL)
    expect(plan.locator("td").first).to_contain_text(MARKUP)
    assert page.locator(".cl img, .cl script, .cl mjx-container, .cl-note.cl-error").count() == 0


def test_decisions_survive_a_killed_kernel(lab, page):
    source = disputed(lab.folder / "export.jsonl")
    Workspace(lab.folder / "crowdlab-work").choose(source, "majority")
    lab.run(page, "05-review.ipynb")
    answer = page.locator(".cl-main .cl-label")
    expect(answer).to_have_text(["PER", "LOC 50%"])

    cells = page.locator(".jp-CodeCell").count()
    page.locator(".cl-passage-head").click()
    page.keyboard.press("r")
    expect(answer).to_have_text(["PER"])
    page.keyboard.press("u")
    expect(answer).to_have_text(["PER", "LOC 50%"])
    for key in ("ArrowUp", "r"):
        page.keyboard.press(key)
    expect(answer).to_have_text(["LOC 50%"])
    page.keyboard.press("u")  # returns to the span that it restores, though that is in no doubt
    expect(page.get_by_text("Undid reject: Mirel (PER).")).to_be_visible()
    expect(page.get_by_text("Span 1 of 2")).to_be_visible()
    for key in ("ArrowDown", "d", "Shift+ArrowRight", "d"):
        page.keyboard.press(key)
    expect(answer).to_have_text(["PER", "LOC · redrawn"])
    page.get_by_role("button", name="previous span").click()
    expect(page.get_by_text("Span 2 of 3")).to_be_visible()
    page.keyboard.press("ArrowUp")  # a button hands the keyboard back
    page.keyboard.press("1")
    expect(answer).to_have_text(["LOC · relabelled", "LOC · redrawn"])
    assert page.locator(".jp-CodeCell").count() == cells  # JupyterLab took none of the keys

    lab.command(page, "docmanager:save")
    os.kill(int(lab.evaluate(page, "__import__('os').getpid()")), signal.SIGKILL)
    lab.close_kernels()
    lab.open(page, "05-review.ipynb")
    expect(page.get_by_text("This panel needs a running kernel")).to_have_count(3)
    expect(page.get_by_text("Error displaying widget")).to_have_count(0)
    lab.command(page, "notebook:run-all-cells")
    expect(page.get_by_text("2 decisions saved")).to_be_visible()
    expect(answer).to_have_text(["LOC · relabelled", "LOC · redrawn"])
    assert answer.last.locator("..").get_attribute("title").startswith("LOC: Tarnby Bay")
    page.get_by_role("button", name="Undo").click()
    expect(answer).to_have_text(["PER", "LOC · redrawn"])


def test_checking_a_sample_gives_an_estimate_in_every_panel(lab, page):
    opening = "from crowdlab import ui\nwork = ui.open_workspace()"
    lab.write("sample.ipynb", opening, "ui.ReviewPanel(work)", "ui.MethodPanel(work)")
    lab.run(page, "sample.ipynb")
    review, method = map(page.locator(".cl-panel:has(.cl-basis)").nth, range(2))
    expect(method).to_contain_text("Percentages on 150 texts with gold")
    expect(method).not_to_contain_text("estimated F1")
    review.get_by_role("button", name="Check a sample").click()
    for number in range(1, 6):
        expect(review.get_by_text(f"Passage {number}", exact=True)).to_be_visible()
        page.keyboard.press("Shift+A")
        if number > 3:
            expect(review).to_contain_text(f"a sample of {number} checked texts")
    f1 = Workspace(lab.folder / "crowdlab-work").estimate().f1.value
    for panel in (review, method):
        expect(panel.locator(".cl-tiles > div", has_text="estimated F1")).to_contain_text(
            f"{100 * f1:.1f}"
        )


SCRIPTS = """
from crowdlab import Span
from crowdlab.ui.spans import Passage, Row, SpanView

text = "🎉 Mirel 👩‍👩‍👧 saw Tarnby\\r\\n我在北京大学见到了他\\nزار محمد مدينة القاهرة\\n"
text += "long" + "\\xadsyl\\xadla\\xadble word" * 40 + " finish"
words = ["Tarnby", "北京大学", "北京", "محمد", "finish"]
spans = [Span(text.index(word), text.index(word) + len(word), word) for word in words]
view = SpanView(Passage(text, [Row("ana", spans, main=True)]), selectable=True)
view
"""


def test_spans_and_selections_lie_on_their_words_in_any_script(lab, page):
    lab.write("scripts.ipynb", SCRIPTS)
    lab.run(page, "scripts.ipynb")
    view = page.locator(".cl-span-view")
    for width in (1280, 700):
        lines = view.locator(".cl-text").count()
        page.set_viewport_size({"width": width, "height": 1400})
        if width == 700:
            expect(view.locator(".cl-text")).not_to_have_count(lines)
            page.wait_for_timeout(300)
        shown = view.locator(".cl-text").all_text_contents()
        assert not any(line.startswith("\xad") or line.endswith("\xad") for line in shown)
        assert min(map(len, shown[:-1])) > 5
        for word in ("Tarnby", "北京大学", "北京", "محمد", "finish"):
            bar = view.locator(f".cl-mark[title^='{word}:'] .cl-bar").bounding_box()
            box = text_box(view, word)
            assert [bar["x"], bar["width"]] == pytest.approx([box["x"], box["width"]], abs=1)
            assert 0 < bar["y"] - box["bottom"] < 40

    drag_over(view, "ire")
    click_on(view, "Tarnby", clicks=2, hold="Control")
    drag_over(view, "大学", hold="Control")
    drag_over(view, "محمد", hold="Control")
    expect(view.locator(".cl-selected")).to_have_count(4)
    selected = lab.evaluate(page, "[text[start:end] for start, end in view.selection]")
    assert selected == "['Mirel', 'Tarnby', '大学', 'محمد']"
