"""The panels without a browser: awkward crowds, and what each control does to the data."""

import json
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd
import pytest
from tiny import unit
from ui_helpers import click, disputed

import crowdlab
from crowdlab import Corpus, Judgment, Span, review, ui
from crowdlab.core.registry import METHODS
from crowdlab.core.text import tokenize
from crowdlab.ui import html_report as parts
from crowdlab.ui import passage_view, sections
from crowdlab.ui.kit.table import interval
from crowdlab.ui.panels.method_panel import ABOUT
from crowdlab.workers import WorkerAnalysis
from crowdlab.workspace import Workspace
from crowdlab.workspace.locations import typed_paths

MIREL, TARNBY = Span(2, 7, "PER"), Span(16, 22, "LOC")
PER = [(0, 5, "PER")]
PANELS = [
    *("DataPanel", "MethodPanel", "ConfusionPanel", "ReadingPanel", "WorkersPanel"),
    *("AgreementPanel", "ComparePanel", "ReviewPanel", "QualityPanel", "NextJudgmentsPanel"),
    "ThresholdPanel",
]
AWKWARD = {
    "one worker": Corpus([unit("1", "Mirel ran", a=PER)]),
    "no spans": Corpus([unit("1", "Mirel ran", a=[], b=[]), unit("2", "", a=[])]),
    "nothing shared": Corpus([unit("1", "Mirel ran", a=PER), unit("2", "Ossin sat", b=PER)]),
    "names that clash": Corpus(
        [
            unit("1", "Mirel ran", [(0, 5, "O")], None, auto=[(0, 5, "O")], worker=[(0, 5, "row")]),
            unit("2", "Ossin sat", None, None, **{"a:b": [(0, 5, "start")], "7": []}),
            unit("3", "Nobody looked"),
        ]
    ),
}


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace().choose(disputed(tmp_path / "export.jsonl"), "majority")


@pytest.mark.parametrize(
    ("crowd", "method"),
    [*((name, "auto") for name in AWKWARD), ("names that clash", "simple-vote")],
)
def test_every_panel_and_report_part_opens_on_an_awkward_crowd(tmp_path, crowd, method):
    work = Workspace(tmp_path).choose(AWKWARD[crowd], method)
    panels = {name: getattr(ui, name)(work) for name in PANELS}
    for worker in work.corpus.workers:
        panels["WorkersPanel"].table.selected = worker
    for by in ("label", "worker", "pair", "document"):
        panels["AgreementPanel"].break_down(by)
        for key in panels["AgreementPanel"].table.frame.index:
            panels["AgreementPanel"].table.selected = key
            assert panels["AgreementPanel"].status.error is None
    panels["ComparePanel"].posteriors.value = True
    assert panels["WorkersPanel"].acting.error is None
    assert {name: panel.status.error for name, panel in panels.items()} == dict.fromkeys(PANELS)
    for name in panels.keys() - {"DataPanel", "ConfusionPanel", "QualityPanel"}:
        assert isinstance(panels[name].selection, pd.DataFrame)
    assert "nan" not in " ".join(work.findings()["finding"])
    for part in chain(*parts.contents(work).values()):
        assert ">nan" not in (part.to_html() if isinstance(part, ui.SpanView) else part.data)


def test_undefined_agreement_says_why(tmp_path):
    panel = ui.AgreementPanel(Workspace(tmp_path).choose(AWKWARD["nothing shared"]))
    assert panel.overall.value.count("<b>undefined</b>") == 4
    assert "0 shared documents" in panel.overall.value


def test_every_method_is_explained():
    assert ABOUT.keys() == METHODS.keys()


def test_a_bad_path_keeps_the_data_and_an_option_reaches_the_reader(work):
    data, reading = ui.DataPanel(work), ui.ReadingPanel(work)
    data.path.value = "absent.jsonl"
    data.path._handle_custom_msg({"event": "submit"}, [])
    assert "absent.jsonl" in data.status.value
    assert len(work.corpus) == 3

    data.path.value = '"export.jsonl"'
    data.form.controls["label_names"].value = "PER = NAME, LOC=NAME"
    data.path._handle_custom_msg({"event": "submit"}, [])
    assert data.status.error is None
    assert reading.label.options == (("any", None), ("NAME", "NAME"))
    assert ui.DataPanel(Workspace()).form.options() == {
        "label_names": {"PER": "NAME", "LOC": "NAME"}
    }


def test_gold_from_another_file_survives_loading_again(work):
    crowdlab.write(work.consensus, "right answers.jsonl")
    data = ui.DataPanel(work.choose(options={"gold": ["right answers.jsonl"]}))
    data.load()
    assert data.form.controls["gold"].value == "right answers.jsonl"
    assert work.corpus.gold["u1"] == (MIREL, TARNBY)


def test_the_data_panel_opens_when_the_file_has_gone(work):
    Path("export.jsonl").unlink()
    data = ui.DataPanel(ui.open_workspace())
    assert "export.jsonl" in data.status.value


def test_typed_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.json", "b.json", "x;y [1].txt"):
        Path(name).touch()
    assert typed_paths(" *.json ; 'gone.csv';") == ["a.json", "b.json", "gone.csv"]
    assert typed_paths("x;y [1].txt") == ["x;y [1].txt"]


def test_an_error_count_opens_its_sentences_and_excluding_shows_the_change(work):
    panel = ui.WorkersPanel(work)
    click(panel.table, "row:c")
    click(panel.detail, "kind:missed")
    (found,) = panel.sentences.shown
    assert (found.unit.id, found.marks) == ("u1", ((16, 22),))
    click(panel.table, "row:a")
    click(panel.detail, "exclude:a")
    assert "1 removed" in panel.changes.summary.value
    assert list(panel.table.frame.index.sort_values()) == ["b", "c", "d"]
    click(panel.excluded, "restore:a")
    assert work.excluded == []


def test_a_method_that_cannot_fit_is_not_switched_on(work):
    panel = ui.ComparePanel(work, [])
    click(panel.switches, "trust-vote")
    assert "trust" in panel.status.value
    click(panel.switches, "simple-vote")
    assert list(panel.scoreboard.index) == ["majority", "simple-vote"]


def test_a_click_below_the_posteriors_explains_the_right_span(work):
    panel = ui.ReadingPanel(work.choose(method="hmm-crowd"))
    panel.posteriors.value = True
    view = panel.sentences.view
    row = [each.name for each in view.passages[0].rows].index("b")
    panel.sentences.explain(0, row, 1)
    assert "Tarnby" in view.passages[0].footer
    assert "by 2 of 4 workers" in view.passages[0].footer


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["r"], [MIREL]),
        (["r", "a"], [MIREL, TARNBY]),
        (["r", "u"], [MIREL, TARNBY]),
        (["ArrowUp", "r", "u", "r"], [TARNBY]),
        (["ArrowUp", "LOC", "u", "r"], [TARNBY]),
        (["PER"], [MIREL, Span(16, 22, "PER")]),
        (["ArrowUp", "r"], [TARNBY]),
        ([((16, 26),), "d", "PER"], [MIREL, Span(16, 26, "PER")]),
        ([((8, 15), (23, 26)), "LOC"], [MIREL, Span(8, 26, "LOC", ((8, 15), (23, 26))), TARNBY]),
        (["C"], [MIREL]),
        (["x"], [MIREL]),
        (["x", "u", "Enter"], [MIREL, TARNBY]),
        (["PER", "f"], [MIREL, TARNBY]),
    ],
)
def test_review_keys(work, keys, expected):
    panel = ui.ReviewPanel(work)
    for key in keys:
        if isinstance(key, tuple):
            panel.view.selection = key
        else:
            (panel.question.label if key in work.corpus.labels else panel.press)(key)
    assert list(Workspace().review().final().spans[0]) == expected


def test_a_sentence_of_a_long_unit_is_shown_and_redrawn_at_the_right_offsets(tmp_path):
    text = "🎉 Rain fell all day. " * 30 + "Mirel Osk ran."
    at = text.index("Mirel")
    crowd = Corpus([unit("1", text, a=[(at, at + 5, "PER")], b=[])])
    panel = ui.ReviewPanel(Workspace(tmp_path).choose(crowd, "majority"))
    (shown,) = panel.view.passages
    (span,) = shown.rows[1].spans
    assert span.covered(shown.text) == "Mirel"
    panel.view.selection = ((span.start, span.end + 4),)
    panel.press("d")
    assert panel.review.final().spans[0] == (Span(at, at + 9, "PER"),)


def test_a_span_that_no_worker_marked_says_so():
    judged = unit("1", "Mirel met Ossin", a=PER)
    found = (Span(0, 5, "PER"), Span(10, 15, "PER"))
    passage = review.Passage.cut(0, judged, (0, 15), [review.Row("encoder", "method", found)])
    notes = passage_view.to_view(passage).rows[0].notes
    assert [notes[span] for span in found] == ["", "no worker marked this"]


def test_values_stand_in_one_order_whatever_order_a_file_had():
    values = [("strength", "High"), ("trust", "Low")]
    rows = [
        review.Row(who, "worker", (Span(0, 5, "PER", attributes=dict(own)),))
        for who, own in (("a", values), ("b", values[::-1]))
    ]
    passage = review.Passage.cut(0, unit("1", "Mirel met Ossin", a=PER), (0, 15), rows)
    first, second, *_ = passage_view.to_view(passage).rows
    assert [*first.notes.values()] == [*second.notes.values()] == ["High, Low"]


def test_saving_asks_before_it_replaces_a_file(work):
    Path("export-consensus.jsonl").write_text("mine")
    saver = ui.ExportPanel(work).labels
    saver.save()
    assert Path("export-consensus.jsonl").read_text() == "mine"
    click(saver.status, "replace")
    first = json.loads(Path("export-consensus.jsonl").read_text("utf-8").splitlines()[0])
    assert first["spans"][1]["provenance"] == "majority"


def test_the_plan_asks_only_available_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel = ui.NextJudgmentsPanel(Workspace(), budget=20)
    panel.available.value = ["w06"]  # a lazy worker, who is otherwise never the best
    panel.saver.save()
    tasks = pd.DataFrame(
        task["data"] for task in json.loads(Path("sample-next-judgments.json").read_bytes())
    )
    counts = tasks["assigned_to"].value_counts()
    assert (len(tasks), set(counts.index)) == (20, {"w06", ""})
    assert (
        f"{counts['w06']} tasks with a worker and {counts['']} for someone new"
        in panel.saver.status.value
    )


def test_the_context_stays_within_the_document():
    texts = {"a": ["Elsewhere."], "b": ["Before.", "Here.", "After."]}
    corpus = Corpus(unit(text, text, doc=doc) for doc in texts for text in texts[doc])
    shown = passage_view.in_context(review.Passage.cut(2, corpus[2], (0, 5), []), corpus)
    assert shown.striptags() == "Before. Here. After."


def test_the_load_report_names_files_without_their_folders(work, tmp_path):
    line = {"id": "1", "text": "Mirel ran", "label": [[0, 6, "PER"]]}
    (tmp_path / "ana.jsonl").write_text(json.dumps(line))
    shown = ui.DataPanel(work.choose(tmp_path / "ana.jsonl")).report.value
    assert "trimmed" in shown
    assert str(tmp_path) not in shown


def test_the_heat_map_shows_what_gold_measures_and_not_what_the_method_believes():
    both = [
        (0, 5, "PER"),
        (10, 15, "PER"),
    ]  # all miss the second, so the method thinks them perfect
    corpus = Corpus(unit(str(n), "Mirel met Ossin", both, a=PER, b=PER) for n in range(9))
    drawn = sections.worker_charts(WorkerAnalysis(corpus, crowdlab.Auto().fit(corpus)))
    assert "a has an F1 of 67% on PER" in drawn


def test_the_heat_map_of_a_large_crowd_shows_the_busiest_and_says_so():
    crowd = {f"w{n:02}": PER for n in range(60)}
    busy = dict(list(crowd.items())[10:])
    corpus = Corpus([unit("1", "Mirel ran", **crowd), unit("2", "Ossin sat", **busy)])
    drawn = sections.worker_charts(WorkerAnalysis(corpus, crowdlab.SimpleVote().fit(corpus)))
    scatter, heat = drawn.split('class="cl-chart"')[1:]
    assert {name for name in crowd if f'"worker:{name}"' in scatter} == set(crowd)
    assert {name for name in crowd if f"tag:[&#34;{name}&#34;" in heat} == set(busy)
    assert "the 50 of 60 workers" in heat


def test_the_evidence_is_what_decided_the_span(work):
    vote = passage_view.why(work.model, work.corpus, 0, TARNBY)
    assert "one vote for each worker" in vote and "log odds" not in vote
    assert (vote.count("+1.0"), vote.count("-1.0")) == (2, 2)
    assert "checked answers" not in passage_view.why(
        work.choose(method="auto").model, work.corpus, 0, TARNBY
    )
    desk = work.review()
    desk.reject(desk.dispute(0), TARNBY)
    assert "checked answers" in passage_view.why(work.model, work.corpus, 0, MIREL)


def test_what_a_method_assumed_is_shown_with_its_scores_and_its_evidence(tmp_path):
    def with_a_flooder(each):
        words = tuple(Span(*word, "MED_NAME") for word in tokenize(each.text).tolist())
        return replace(each, judgments=(*each.judgments[:2], Judgment("flooder", words)))

    work = Workspace(tmp_path).choose(Corpus(map(with_a_flooder, crowdlab.read("sample"))))
    why = passage_view.why(work.model, work.corpus, 0, Span(0, 3, "MED_NAME"))
    assert "were ignored: flooder" in why
    assert "were ignored: flooder" in ui.MethodPanel(work).scores.value


def test_the_estimate_follows_the_sample_as_it_is_checked(tmp_path):
    work = Workspace(tmp_path)
    panel = ui.ReviewPanel(work)
    click(panel.head, "sample")
    for checked in range(1, 7):
        panel.press("A")
        if checked in (2, 4, 6):
            panel.gauge.measured.result()
            assert ("estimated F1" in panel.gauge.value) == (checked > 2)
    assert "a sample of 6 checked texts" in panel.gauge.value
    assert interval(*work.estimate().f1) in panel.gauge.value
    click(panel.head, "disputes")
    assert panel.gauge.layout.display == "none" and "Question" in panel.head.value


def test_methods_that_were_given_the_gold_are_not_scored_against_it(tmp_path):
    work = Workspace(tmp_path).choose(crowdlab.read("sample")[:30], "majority")
    assert ui.ComparePanel(work, ["simple-vote"]).scoreboard.attrs["against"] == "gold"
    work.use_gold()
    assert ui.ComparePanel(work, ["simple-vote"]).scoreboard.attrs["against"] == "majority"


def test_a_question_keeps_its_name_and_each_worker_their_own_accuracy():
    rows = [("a", "is_f1", 0.9, 0.8, 1.0), ("b", "is_f1", 0.5, 0.3, 0.7), ("a", "kind", 1, 0.9, 1)]
    scores = pd.DataFrame(rows, columns=["worker", "question", "accuracy", "low", "high"])
    shown = sections.question_accuracy(scores, "").striptags()
    assert shown == "workeris_f1kindb50.0 30–70–a90.0 80–100100.0 90–100"
