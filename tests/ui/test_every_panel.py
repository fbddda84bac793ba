"""What must hold for each panel that `crowdlab.ui` has, now or later."""

import ast
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from ui_helpers import click, disputed, marked_up, on_screen, visible, words

import crowdlab
from crowdlab import InputError, Span, ui
from crowdlab.ui import html_report, sections
from crowdlab.ui.kit.table import Table
from crowdlab.ui.kit.wording import worded
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.project_panel import ProjectPanel
from crowdlab.workspace import Workspace

FLAG = re.compile(r"(?<![\w-])--[a-z]\S*")
UNIT = re.compile(r".{0,40}\bunits?\b.{0,40}", re.IGNORECASE)
ARGUMENTS = {"SectionPanel": [sections.findings], "ComparePanel": [["trust-vote", "simple-vote"]]}


def open_all(work):
    kinds = {name: getattr(ui, name) for name in dir(ui) if not name.startswith("_")}
    return {
        name: kind(work, *ARGUMENTS.get(name, []))
        for name, kind in kinds.items()
        if isinstance(kind, type) and issubclass(kind, Panel)
    }


def use(panels):
    """Select a row wherever there is one, and press each button that writes."""
    for panel in panels.values():
        for each in [*visible(panel)]:
            if isinstance(each, Table) and 'data-action="row:' in each.value:
                each.selected = each.frame.index[0]
            if hasattr(each, "save_at_once"):
                click(each.button, "submit")


def everything(panels):
    """By panel, what it shows and what its `selection` gives."""
    shown = {}
    for name, panel in panels.items():
        try:
            rows = panel.selection.to_csv() if hasattr(type(panel), "selection") else ""
        except InputError as error:
            rows = str(error)
        shown[name] = on_screen(panel) + rows
    return shown


def matches(pattern, shown):
    return {name: found[0] for name, text in shown.items() if (found := re.search(pattern, text))}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_project():
    """Each of its texts, ids, labels and workers has "zq" in it."""

    def marked(answer, name):
        spans = tuple(Span(each.start, each.end, f"zq{each.label}") for each in answer.spans)
        return replace(answer, worker=name, spans=spans)

    units = (
        replace(
            unit,
            id=f"zq{unit.id}",
            text=f"{unit.text} zq",
            judgments=tuple(marked(each, f"zq{each.worker}") for each in unit.judgments),
            gold=marked(unit.gold, "gold"),
        )
        for unit in crowdlab.read("sample")[:24]
    )
    crowdlab.write(crowdlab.Corpus(units), "zq.jsonl")
    return Workspace().choose("zq.jsonl", "majority").set_team("experts=zqw0[12]", "zqw*=1")


@pytest.mark.parametrize("second", ["whole", "gone", "of a method that cannot fit"])
def test_nothing_of_a_project_stays_after_a_switch(tmp_path, second):
    work = first_project()
    panels = open_all(work)
    use(panels)
    panels["MethodPanel"].method.value = "simple-vote"
    assert {*panels} - {*matches("zq", everything(panels))} == set()

    other = Workspace()  # as in another notebook
    if second == "of a method that cannot fit":
        other.choose(method="trust-vote")
    other.choose(disputed(tmp_path / "second.jsonl"))
    if second == "gone":
        Path("second.jsonl").unlink()
    selecting = {name: each for name, each in panels.items() if hasattr(type(each), "selection")}
    assert matches(".{0,40}zq.{0,40}", everything(selecting)) == {}  # before any look at the disk
    work.notice()
    assert matches(".{0,40}zq.{0,40}", everything(panels)) == {}
    if second != "gone":
        compare = panels["ComparePanel"]
        assert "trust-vote is left out" in on_screen(compare)
        assert set(compare.selection["id"]) == {"u1", "u2"} and "Tarnby" in on_screen(compare)


def test_no_panel_or_report_speaks_in_flags_or_of_units():
    for who in ("ana", "ben", "cy"):
        spans = [[0, 6, "PER"], [10, 15, "PER"]]
        rows = [
            {"id": n, "text": f"Mirel met Ossin {n}", "label": spans[: n % 3]} for n in range(30)
        ]
        Path(f"{who}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    work = Workspace().choose(["ana.jsonl", "ben.jsonl", "cy.jsonl"]).set_team("experts=*")
    assert FLAG.search(str(work.loaded.report)) and FLAG.search(str(work.assessment()))
    panels = open_all(work)
    use(panels)
    Path("odd.csv").write_text("a,b\n1,2\n")
    panels["DataPanel"].path.value = "odd.csv"
    click(panels["DataPanel"].button, "submit")
    panels["MethodPanel"].method.value = "trust-vote"
    panels["AssessmentPanel"].boxes["costs"].value = "zed=1"
    for name in ("DataPanel", "MethodPanel", "AssessmentPanel"):
        assert FLAG.search(str(panels[name].status.error)), name
    html_report.write_report("report.html", work)
    shown = {name: on_screen(panel) for name, panel in panels.items()}
    shown["report"] = words(Path("report.html").read_text("utf-8"))
    assert matches(FLAG, shown) == {} and matches(UNIT, shown) == {}


def test_each_flag_in_the_library_s_messages_has_its_words():
    package, left = Path(crowdlab.__file__).parent, []
    for path in package.rglob("*.py"):
        # The commands and the jobs, which are run from a terminal, may name flags.
        if not {"cli", "collect", "lab", "ui"} & {*path.relative_to(package).parts}:
            nodes = [*ast.walk(ast.parse(path.read_text("utf-8")))]
            documentation = [each.value for each in nodes if isinstance(each, ast.Expr)]
            texts = (
                n.value for n in nodes if isinstance(n, ast.Constant) and n not in documentation
            )
            messages = (each for each in texts if isinstance(each, str) and "crowdlab " not in each)
            left += [flag for each in messages for flag in FLAG.findall(worded(each))]
    assert left == []


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give --columns text=NAME.", "Give the reading option “columns: text=NAME”."),
        ("Few (--layer picks one).", "Few (the reading option “layers” picks one)."),
        ("No. --keep draft, or not", "No. The reading option “keep: draft”, or not"),
        ("Use --join id,doc or go.", "Use the reading option “join: id,doc” or go."),
        ("Ana's 'a --gold b' has “--tags” --mine.", "Ana's 'a --gold b' has “--tags” --mine."),
    ],
)
def test_flags_become_controls_and_quoted_words_stay(message, expected):
    assert worded(message) == expected


def test_the_dataset_card_is_rendered_and_labels_stay_text(tmp_path):
    work = Workspace().choose(marked_up(tmp_path / "in.jsonl"), "majority")
    label = "**a** ![b](http://example.org/b) | `c` &lt;"
    work.choose(options={"label_names": {"PER": label}})
    shown = ui.ReleasePanel(work, "release").result.value
    assert "<h2>Counts</h2>" in shown and "<table>" in shown and "task_categories" not in shown
    assert all(each in words(shown) for each in work.corpus.labels) and label in work.corpus.labels
    assert not re.search("<(img|script|a|strong)", shown)


def test_another_notebook_copes_with_a_rename_and_a_removal(tmp_path):
    work = Workspace().choose(disputed(tmp_path / "export.jsonl"), "majority")
    other = Workspace()
    bar, their_bar, review = ProjectPanel(work), ProjectPanel(other), ui.ReviewPanel(other)
    press = review.guard(review.press)
    click(bar.bar, "edit")
    bar.new_name.value = "pilot"
    click(bar.rename, "submit")
    press("r")
    assert (work.project, len(work.decisions())) == ("pilot", 1)

    click(bar.removal, "remove:pilot")
    press("u")
    assert "nothing was done" in review.status.value and "Project sample" in on_screen(review)
    click(their_bar.bar, "back:pilot")
    assert (work.project, len(work.decisions())) == ("pilot", 1)
    work.remove("sample")
    other.notice()
    assert 'data-action="project:sample"' not in their_bar.bar.value


def test_a_project_keeps_its_taggers_under_a_new_name(tmp_path):
    work = Workspace().choose(marked_up(tmp_path / "in.jsonl"), "majority")
    ui.TrainingBench(work).train("crf", "majority")
    assert len(ui.TrainingBench(work.rename("in", "pilot")).selection) == 1
    assert ui.TrainingBench(work.choose(work.sources, project="in")).selection.empty
