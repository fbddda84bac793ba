"""The finishing notebook and the review desk's offers, in real JupyterLab."""

import csv
import json
import shutil

import pytest
from browser import MARKUP, chromium, lab, page  # noqa: F401
from playwright.sync_api import expect

import crowdlab
from crowdlab import Corpus, Judgment, Link, Span, Unit
from crowdlab.review import LinkReview
from crowdlab.workspace import Workspace

pytestmark = pytest.mark.browser

WRONG = f"LOC{MARKUP}"


@pytest.fixture
def work(lab, tmp_path):
    """In each of 12 texts, two workers of three take "Irish" for a place, and draw a link."""
    irish, right, ana = Span(2, 7, WRONG), Span(2, 7, "MISC"), Span(14, 17, "PER")
    links = (Link(f"of{MARKUP}", 1, 0),)
    judgments = (
        Judgment("a", (irish, ana), links),
        Judgment("b", (irish, ana), links),
        Judgment("c", (right, ana)),
    )
    units = (Unit(f"u{n}", f"🎉 Irish poet, Ana, {n} {MARKUP}", judgments) for n in range(12))
    crowdlab.write(Corpus(units), tmp_path / "poets.jsonl")
    yield Workspace(lab.folder / "crowdlab-work").choose(tmp_path / "poets.jsonl", "majority")
    lab.close_kernels()
    shutil.rmtree(lab.folder / "crowdlab-work")


def count(work, label):
    return sum(span.label == label for spans in work.consensus.spans for span in spans)


def test_a_correction_is_repeated_with_a_preview_and_undone_at_once(lab, page, work):
    lab.write("desk.ipynb", "from crowdlab import ui", "ui.ReviewPanel(ui.open_workspace())")
    lab.run(page, "desk.ipynb")
    page.get_by_role("button", name="⇧C").click()
    page.get_by_role("button", name="The same for 11 others").click()
    page.get_by_role("button", name="Skip", exact=True).first.click()
    page.get_by_role("button", name="Change 10 places").dblclick()
    expect(page.get_by_text("Changed 10 places as one decision")).to_be_visible()
    assert (count(work, "MISC"), list(work.decisions()["action"])) == (11, ["take", "bulk"])
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="The same for 11 others")).to_be_visible()
    assert count(work, "MISC") == 1


def test_values_and_links_are_settled_by_keyboard(lab, page, work, tmp_path):
    def said(worker, presence, tone):
        pain = Span(11, 21, "SYMPTOM", attributes={"presence": presence})
        spans = pain, Span(28, 35, "DRUG"), Span(40, 45, "DRUG")
        links = (Link("after", 0, 2 if worker == "chi" else 1),)
        return Judgment(worker, spans, links, attributes={"tone": tone})

    judgments = (
        said("ana", "absent", "calm"),
        said("ben", "absent", MARKUP),
        said("chi", "present", "calm"),
    )
    unit = Unit("note", "She denies chest pain after aspirin and lasix.", judgments)
    crowdlab.write(Corpus([unit]), tmp_path / "notes.jsonl")
    work.choose(tmp_path / "notes.jsonl")
    lab.write("desk.ipynb", "from crowdlab import ui", "ui.ReviewPanel(ui.open_workspace())")
    lab.run(page, "desk.ipynb")
    view = page.locator(".cl-span-view")

    def press(key, then):
        view.press(key)
        expect(page.get_by_role("button", name=then, pressed=True)).to_be_visible()

    expect(view).to_contain_text("SYMPTOM · absent")
    expect(page.get_by_role("button", name="presence: absent", pressed=True)).to_be_visible()
    page.screenshot(path=tmp_path / "values.png")
    page.get_by_label("Another value").fill("unsure")
    page.get_by_label("Another value").press("Enter")
    expect(page.get_by_role("button", name="“aspirin” after: yes", pressed=True)).to_be_visible()
    page.screenshot(path=tmp_path / "links.png")
    press("r", then="“lasix” after: no")
    press("a", then="“lasix” after: yes")
    for keys, span in ((["ArrowUp", "ArrowUp"], 3), (["l", "ArrowUp"], 2)):
        for key in keys:
            view.press(key)
        expect(page.get_by_text(f"Span {span} of 3")).to_be_visible()
    press("l", then="“lasix” → “aspirin” after: no")
    press("a", then="“lasix” → “aspirin” after: yes")
    press("Enter", then="tone: calm")
    expect(view.get_by_role("button", name=MARKUP)).to_be_visible()
    page.screenshot(path=tmp_path / "text.png")
    press("2", then=f"tone: {MARKUP}")
    view.press("Enter")
    expect(page.get_by_text("No dispute is left")).to_be_visible()
    answer = work.consensus.answer(0)
    assert (answer.attributes, answer.spans[0].attributes) == (
        {"tone": MARKUP},
        {"presence": "unsure"},
    )
    assert sorted((link.head, link.tail) for link in answer.links) == [(0, 2), (2, 1)]


def test_the_notebook_settles_a_phrase_and_writes_a_release_and_a_sheet(lab, page, work):
    page.set_viewport_size({"width": 1280, "height": 5000})
    lab.run(page, "05b-finish.ipynb")
    page.locator("tr[data-action='row:Irish']").click()
    expect(page.get_by_placeholder("Words")).to_have_value("Irish")
    page.get_by_label("Label", exact=True).select_option("MISC")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Change 12 places").click()
    expect(page.get_by_role("button", name="Undo it")).to_be_visible()
    assert count(work, "MISC") == 12

    LinkReview(work.review()).decide(0, [])
    page.get_by_role("button", name="Write the release").click()
    expect(page.get_by_text("Wrote a release of 12 texts")).to_be_visible()
    files = (lab.folder / "poets-release").glob("*.jsonl")
    rows = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    assert sorted(len(row["links"]) for row in rows) == [0] + [1] * 11
    assert {row["spans"][0]["label"] for row in rows} == {"MISC"}
    assert "1 of the 12 texts" in (lab.folder / "poets-release" / "README.md").read_text("utf-8")

    page.get_by_role("button", name="Undo it").click()
    expect(page.get_by_text("was saved before the latest change")).to_be_visible()
    page.get_by_role("button", name="Save the sheet").click()
    expect(page.get_by_text("Wrote 36 rows")).to_be_visible()
    with (lab.folder / "poets-approval-sheet.csv").open(encoding="utf-8") as sheet:
        assert not any(row["Reject"] for row in csv.DictReader(sheet))

    page.get_by_label("Project", exact=True).last.fill("http://127.0.0.1/")
    page.get_by_role("button", name="Send the final labels").click()
    expect(page.get_by_text("are Label Studio projects")).to_be_visible()
