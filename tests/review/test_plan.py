import csv
import json

import pandas as pd
import pytest
from tiny import unit

from crowdlab import Corpus, InputError, aggregator, datasets, read
from crowdlab.datasets.simulate import make_crowd, simulate
from crowdlab.metrics import evaluate, intervals
from crowdlab.review import next_judgments, quality_curve, write_tasks
from crowdlab.review.planning import thin
from crowdlab.workers import WorkerAnalysis

TEXT, PERSON, PLACE = "Mirel in Tarnby", (0, 5, "PER"), (9, 15, "LOC")


@pytest.fixture(scope="module")
def sample():
    return datasets.load("sample")


@pytest.fixture(scope="module")
def plan():
    """One worker finds only people and one only places; two others dispute one of each."""
    tests = [
        unit(f"g{i}", TEXT, [PERSON, PLACE], people=[PERSON], places=[PLACE], spam=[])
        for i in range(30)
    ]
    corpus = Corpus(
        [
            *tests,
            unit("calm", TEXT, x=[PERSON], y=[PERSON]),
            unit("person", TEXT, x=[PERSON], y=[]),
            unit("place", TEXT, x=[PLACE], y=[]),
            unit("new", TEXT),
        ]
    )
    model = aggregator("majority").fit(corpus)
    consensus, analysis = model.predict(corpus), WorkerAnalysis(corpus, model)
    return lambda **options: next_judgments(consensus, analysis, known=corpus.gold, **options)


def test_quality_rises_with_judgments_and_ends_at_the_full_score(sample):
    model = aggregator("dawid-skene").fit(sample)
    curve = quality_curve(sample, model, repeats=2)
    assert curve["judgments"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curve["f1"].iloc[-1] == evaluate(model.predict(sample)).f1 > curve["high"].iloc[0] + 0.1
    assert curve["low"].iloc[0] < curve["f1"].iloc[0] < curve["high"].iloc[0]
    assert curve["gain"][1:].tolist() == pytest.approx(curve["f1"].diff()[1:].tolist())
    last = intervals(evaluate(model.predict(sample))).loc["f1", ["low", "high"]]
    assert curve[["low", "high"]].iloc[-1].tolist() == pytest.approx(last.tolist(), abs=0.01)


def test_without_gold_only_the_gain_is_stated_and_it_is_near_the_true_one(sample):
    model = aggregator("majority")
    corpus = simulate(sample, make_crowd(careful=6), per_unit=6)
    true, blind = (quality_curve(corpus, model, use_gold=each) for each in (True, False))
    assert blind[["precision", "recall", "f1", "low", "high"]].isna().all(axis=None)
    assert blind["gain"][1:].tolist() == pytest.approx(true["gain"][1:5].tolist(), abs=0.025)
    assert blind["gain"].sum() > 0.05 and (blind["gain_low"] <= blind["gain"])[1:].all()


def test_thinning_keeps_the_same_workers_through_a_document():
    corpus = Corpus(unit(str(i), TEXT, doc=str(i // 3), a=[], b=[], c=[]) for i in range(30))
    kept = [tuple(each.worker for each in own.judgments) for own in thin(corpus, 2)]
    assert kept[::3] == kept[1::3] == kept[2::3]
    assert set(kept) == {("a", "b"), ("a", "c"), ("b", "c")}


def test_each_doubtful_unit_goes_to_the_worker_who_is_good_at_its_label(plan):
    table = plan().set_index("id")
    assert table.index.tolist() == ["new", "person", "place"]
    assert table.loc[["person", "place"], "worker"].tolist() == ["people", "places"]
    assert len(plan(limit=1)) == 1


def test_nobody_is_given_their_own_unit_or_too_many_and_spammers_get_none(plan):
    assert plan(available=["x", "spam"])["worker"].fillna("").tolist() == ["x", "", ""]
    table = plan(available=["people"], per_worker=2)
    assert table["worker"].fillna("").tolist() == ["people", "people", ""]
    assert "Needs a new worker" in table["reason"].iloc[-1]
    with pytest.raises(InputError, match="no worker 'zed'"):
        plan(available=["zed"])


@pytest.mark.parametrize(("name", "value"), [("per_worker", 0), ("limit", -1)])
def test_a_cap_below_one_is_refused(name, value, plan):
    with pytest.raises(InputError, match=f"{name} is {value}"):
        plan(**{name: value})


def prodigy_plan(tmp_path):
    """Ana and Ben dispute a text that Cem rejected. Prodigy's ids may be negative."""
    span = {"start": 0, "end": 5, "label": "PER"}
    answers = [(TEXT, "ana", [span], "accept"), (TEXT, "ben", [], "accept")]
    answers += [(TEXT, "cem", [], "reject"), ("Ossin sat", "cem", [span], "accept")]
    answers += [("Junk", who, [], "reject") for who in ("ana", "cem")]
    lines = (
        {"text": text, "_input_hash": -len(text), "_task_hash": -len(text), "_annotator_id": who}
        | {"spans": spans, "answer": answer}
        for text, who, spans, answer in answers
    )
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    corpus = read(tmp_path / "in.jsonl")
    model = aggregator("majority").fit(corpus)
    return next_judgments(model.predict(corpus), WorkerAnalysis(corpus, model), limit=1), corpus


def test_nobody_is_given_a_text_that_they_rejected(tmp_path):
    table, corpus = prodigy_plan(tmp_path)
    assert corpus[table.at[0, "id"]].text == TEXT and table["worker"].isna().all()
    assert "Junk" in [each.text for each in corpus], "which everyone rejected, and is not asked for"


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("tasks.json", lambda text: [task["data"] for task in json.loads(text)]),
        ("tasks.jsonl", lambda text: [*map(json.loads, text.splitlines())]),
        ("tasks.CSV", lambda text: [*csv.DictReader(text.splitlines())]),
    ],
)
def test_a_plan_is_saved_as_tasks_in_the_form_that_its_name_says(tmp_path, name, load):
    corpus = Corpus([unit("-15", 'Łódź, "🎉"'), unit("007", TEXT)])
    table = pd.DataFrame({"id": ["-15", "007"], "worker": ["ana", None]})
    write_tasks(table, corpus, tmp_path / name)
    assert load((tmp_path / name).read_text("utf-8")) == [
        {"text": 'Łódź, "🎉"', "unit_id": "-15", "assigned_to": "ana"},
        {"text": TEXT, "unit_id": "007", "assigned_to": ""},
    ]


def test_tasks_that_someone_has_marked_are_not_replaced(tmp_path):
    table, corpus = pd.DataFrame({"id": ["1"], "worker": ["ana"]}), Corpus([unit("1", TEXT)])
    write_tasks(table, corpus, path := tmp_path / "tasks.jsonl")
    path.write_text(marked := json.dumps({"text": TEXT, "label": [[0, 5, "PER"]]}))
    with pytest.raises(InputError, match="force=True"):
        write_tasks(table, corpus, path)
    assert path.read_text() == marked


def test_gold_that_the_model_learned_from_does_not_lift_the_curve_s_last_row():
    corpus = read("sample")[:40]
    models = (aggregator("hmm-crowd").fit(corpus, known=known) for known in ({}, corpus.gold))
    plain, taught = (quality_curve(corpus, model, repeats=1) for model in models)
    assert taught.equals(plain)


@pytest.mark.parametrize(
    ("name", "words"), [("tasks.csv", "formula"), ("tasks.xls", "end the name")]
)
def test_tasks_that_a_file_cannot_hold_are_refused(tmp_path, name, words):
    table = pd.DataFrame({"id": ["1"], "worker": ["ana"]})
    with pytest.raises(InputError, match=words):
        write_tasks(table, Corpus([unit("1", "=1+1")]), tmp_path / name)
    assert not (tmp_path / name).exists()
