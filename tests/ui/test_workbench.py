"""What a newcomer meets: choices that tell their effect, selections as tables, and findings."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from tiny import unit
from ui_helpers import click, disputed

import crowdlab
from crowdlab import Corpus, InputError, ui
from crowdlab.metrics import changes
from crowdlab.taggers.job import set_aside
from crowdlab.ui import charts, html_report, passage_view
from crowdlab.ui.kit.svg import chart_markup
from crowdlab.ui.panels.project_panel import ProjectPanel
from crowdlab.workspace import Workspace

SAMPLE, PER = crowdlab.read("sample"), [(0, 5, "PER")]


@pytest.fixture
def sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace()


@pytest.fixture
def work(sample):
    return sample.choose(disputed(Path("export.jsonl")), "majority")


def words_in(svg):
    return re.findall(r"<text(?![^>]*opacity=\"0\")[^>]*>([^<]+)</text>", str(svg))


def test_a_setting_takes_effect_at_once_and_tells_what_changed(sample):
    panel = ui.MethodPanel(sample.choose(method="hmm-crowd"))
    before, box = sample.consensus, panel.settings.fields["max_iter"][1]
    box.value = "1"
    expected = changes(before, crowdlab.HMMCrowd(max_iter=1).fit_predict(sample.corpus))
    assert sample.settings == {"max_iter": 1} and len(expected)
    assert panel.selection.equals(expected.drop(columns="position"))
    assert "recall went from" in panel.changes.summary.value
    box.value = "many"
    assert "whole number" in panel.status.value and box.value == "1"
    panel.method.value = "dawid-skene"
    assert sample.settings == {} and panel.settings.fields["max_iter"][1].value == "100"


@pytest.mark.parametrize("method", ["auto", "hmm-crowd", "simple-vote"])
def test_the_curve_foretells_what_a_threshold_does(sample, method):
    panel = ui.ThresholdPanel(sample.choose(method=method))
    usual = sample.consensus.spans
    for threshold, change in [(0.9, "removed"), (0.1, "added")]:
        panel.slider.value = threshold
        row = panel.curve.loc[threshold]
        assert row["spans"] == sum(map(len, sample.consensus.spans))
        assert row["f1"] == crowdlab.evaluate(sample.consensus).f1
        assert panel.selection["change"].mode()[0] == change and not panel.automatic.value
    panel.automatic.value = True
    assert sample.consensus.spans == usual


def test_the_method_s_own_choice_is_marked_where_as_many_spans_are_kept(sample):
    panel = ui.ThresholdPanel(sample)
    kept = sum(map(len, sample.consensus.spans))
    gaps = {at: abs(spans - kept) for at, spans in panel.curve["spans"].items()}
    assert gaps[panel.slider.value] == min(gaps.values()) and sample.snapshot().threshold is None


def test_the_quality_is_called_unknown_only_without_a_score(sample):
    panel = ui.MethodPanel(sample.choose(method="majority"))
    assert "texts with gold" in panel.scores.value and "is unknown" not in panel.scores.value
    sample.choose(SAMPLE.without_gold())
    assert "is unknown" in panel.scores.value


def test_each_cell_of_a_worker_s_matrix_leads_to_as_many_spans_as_it_counts(sample):
    panel = ui.WorkersPanel(sample)
    panel.table.selected = "w09"
    counts = panel.analysis.confusion("w09").stack()
    for (right, given), count in counts[counts > 0].items():
        click(panel.detail, f"cell:{json.dumps([right, given])}")
        assert len(panel.sentences.selection)
        if right != given:
            shown = panel.selection[["label", "given"]].fillna("(none)")
            assert shown.to_numpy().tolist() == [[right, given]] * count
    click(panel.charts, 'tag:["w05", "MED_NAME"]')
    assert set(panel.selection["worker"]) == {"w05"}
    assert (panel.selection[["label", "given"]] == "MED_NAME").any(axis=1).all()


def test_the_confusion_panel_draws_the_method_s_own_estimates(sample):
    panel = ui.ConfusionPanel(sample.choose(method="dawid-skene"))
    accuracy = sample.model.workers_.at["w05", "B-MED_NAME"]
    assert f"w05 has an accuracy of {accuracy:.0%} on B-MED_NAME" in panel.content.value
    sample.choose(method="simple-vote")
    assert "estimates no accuracy" in panel.content.value


def test_a_selection_is_a_table(work):
    reader, agreement = ui.ReadingPanel(work), ui.AgreementPanel(work)
    reader.text.value = "sat down"
    assert set(reader.selection["span"]) == {"Ossin"}
    assert sorted(reader.selection["source"]) == ["a", "b", "c", "d", "majority"]
    click(agreement.chart, "a and c")
    assert set(agreement.selection["id"]) == {"u1"}
    proposed = ui.ReviewPanel(work).selection
    assert proposed[["span", "workers"]].to_numpy().tolist() == [["Tarnby", ("a", "b")]]


def test_agreement_has_one_scale_and_an_axis_of_counts_repeats_no_number(work):
    panel = ui.AgreementPanel(work)
    panel.break_down("pair")
    assert ">0.80<" in panel.table.value and "0.80" in words_in(panel.chart.value)
    curve = pd.DataFrame({"judgments": [1, 2], "f1": 0.5, "low": 0.4, "high": 0.6})
    ticks = [each for each in words_in(chart_markup(charts.quality_curve(curve))) if each.isdigit()]
    assert ticks == ["1", "2"]


@pytest.mark.parametrize(
    ("unit_id", "title"),
    [("-1405432871", "Text 3"), ("9f86d081884c7d65", "Text 3"), ("17", "Text 17"), ("a-1", "a-1")],
)
def test_a_text_is_never_titled_with_a_hash(unit_id, title):
    assert passage_view.title_of(unit_id, 2) == title


def test_only_the_options_in_use_are_shown_and_a_note_s_option_is_a_button(work):
    data = ui.DataPanel(work)

    def shown():
        return [name for name, row in data.form._rows.items() if row.layout.display is None]

    assert shown() == []
    click(data.report, "empty unread")
    assert (work.options, shown()) == ({"empty": "unread"}, ["empty"])
    data.form.add.value = "gold"
    assert shown() == ["gold", "empty"]


def test_a_dropdown_that_is_set_back_shows_its_first_choice(work):
    reader, form = ui.ReadingPanel(work), ui.DataPanel(work).form
    reader.label.value = "LOC"
    reader.label.set_state({"index": 0})  # as the browser does
    form.add.value = "gold"
    assert (reader.label.label, reader.label.value) == ("any", None)
    assert form.add.label.startswith("Add one") and form.controls["format"].label == "detect"


def test_a_phrase_brings_its_label_and_an_empty_selection_has_its_columns(sample):
    places = (unit(f"u{n}", f"Velka sang {n}", a=PER, b=[], c=[]) for n in range(2))
    rules = ui.RulesPanel(sample.choose(Corpus(places), "majority"))
    before = rules.selection
    click(rules.phrases, "row:Velka")
    click(rules.submit, "submit")
    assert rules.selection["becomes"].tolist() == ["[Velka]PER"] * 2
    assert before.empty and before.columns.equals(rules.selection.columns)


def test_a_moved_export_is_found_again_with_all_its_choices(work):
    work.choose(options={"label_names": {"PER": "NAME"}}).exclude(["d"])
    before = work.consensus.spans
    Path("export.jsonl").rename("moved.jsonl")
    crowdlab.write(Corpus([unit("u", "Velka sang", a=PER)]), "other.jsonl")
    panel = ProjectPanel(work)
    assert "export.jsonl</b> is gone" in panel.bar.value
    for path, words in [("other.jsonl", "other texts"), ("moved.jsonl", "Found it")]:
        panel.new_place.value = path
        click(panel.find, "submit")
        assert words in panel.status.value
    assert (work.project, work.excluded, work.consensus.spans) == ("export", ["d"], before)
    assert panel.moved.layout.display == "none"


def test_a_folder_is_never_offered_for_replacing(work):
    Path("export-consensus.jsonl").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        ui.ExportPanel(work).labels.save()


def test_a_tagger_has_a_score_without_gold_and_stays_in_its_project_s_list(sample):
    for number, part in enumerate((SAMPLE[:75], SAMPLE[75:])):
        crowdlab.write(part.without_gold(), f"part-{number}.jsonl")
    bench = ui.TrainingBench(sample.choose(["part-0.jsonl", "part-1.jsonl"]))
    bench.form.data.value = "part-*.jsonl"
    tagged = bench.train("crf").tag(SAMPLE[1].text)
    (run,) = bench.selection.to_dict("records")
    right = dict(zip((each.id for each in sample.corpus), sample.consensus.spans, strict=True))
    _, unseen = set_aside(sample.corpus, right)
    expected = crowdlab.evaluate(bench.model.predict(unseen), {u.id: right[u.id] for u in unseen})
    assert run["test F1"] == expected.f1 > 0 and run["scored against"] == "the consensus"

    later = ui.TrainingBench(Workspace())
    later.runs.selected = "#1 crf"
    assert later.selection["test F1"].item() == run["test F1"]
    assert later.model.tag(SAMPLE[1].text) == tagged
    assert ui.TrainingBench(sample.choose("sample")).selection.empty


def test_the_slider_shows_each_method_as_it_stands_after_so_many_steps():
    corpus = SAMPLE[:30]
    panel = ui.IterationsPanel(corpus, iterations=3)
    first = panel.selection
    panel.slider.value = 3
    model = crowdlab.DawidSkene(max_iter=3, tol=0).fit(corpus)
    assert panel.selection.loc["dawid-skene", "B-MED_NAME"].equals(model.workers_["B-MED_NAME"])
    assert panel.view.passages[1].rows[1].spans == model.predict(corpus).spans[1]
    assert first.loc["majority"].equals(panel.selection.loc["majority"])
    assert not first.loc["hmm-crowd"].equals(panel.selection.loc["hmm-crowd"])


def test_the_findings_name_the_spammer_first_and_ask_for_a_sample_until_there_is_one(sample):
    def findings():
        return sample.findings().groupby("topic")["finding"].agg(" ".join)

    sample.choose(SAMPLE.without_gold())
    found = findings()
    assert "is unknown" in found["How good the labels are"]
    assert re.match(r"w11 .* is flagged “spammer”", found["Who needs attention"])
    assert found["What to do next"].startswith("Check a random sample")
    review = sample.review()
    review.check_sample()
    for dispute in map(review.dispute, review.queue.index):
        review.confirm(dispute, SAMPLE.gold[dispute.passage.unit.id])
    assert str(sample.estimate()) in findings()["How good the labels are"]
    assert "Check a random sample" not in findings()["What to do next"]


def test_no_table_of_the_report_lists_a_whole_crowd(sample):
    def hire_anew(number, each):
        named = (replace(j, worker=f"{j.worker}-{number % 5}") for j in each.judgments)
        return replace(each, judgments=tuple(named))

    sample.choose(Corpus(hire_anew(*pair) for pair in enumerate(SAMPLE)), "majority")
    page = html_report.workers(sample).data
    assert max(body.count("<tr") for body in re.findall("<tbody>.*?</tbody>", page)) == 20
    assert "the first 20 of 60 rows" in page


def test_after_a_switch_the_save_panel_offers_nothing_of_the_other_project(work):
    saver = ui.ExportPanel(work).labels
    saver.save()
    saver.save()
    assert "Replace it" in saver.status.value
    first = Path(saver.path.value).read_bytes()
    work.choose(Corpus([unit("u", "Velka sang", a=PER)]))
    assert (saver.path.value, saver.status.value) == ("data-consensus.jsonl", "")
    saver.save()
    assert Path("export-consensus.jsonl").read_bytes() == first


def test_a_file_with_someones_marks_is_replaced_only_once_the_user_agrees(work):
    marked = Path("marked.jsonl")
    marked.write_text('{"text": "Velka sang", "label": [[0, 5, "PER"]]}')
    with pytest.raises(InputError, match="someone's marks"):
        ui.ExportPanel(work, str(marked))
    saver = ui.ExportPanel(work).labels
    saver.path.value = str(marked)
    saver.save()
    assert "marks or decisions" in saver.status.value and "Velka" in marked.read_text()
    click(saver.status, "replace")
    assert "Mirel" in marked.read_text("utf-8")
