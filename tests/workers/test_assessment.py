"""Scores against the experts, the alternative annotator test, and copied stretches."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from tiny import unit

import crowdlab
from crowdlab import Corpus, InputError
from crowdlab.cli import main
from crowdlab.datasets.sample import SAMPLE_CROWD
from crowdlab.datasets.simulate import simulate
from crowdlab.metrics import Agreement
from crowdlab.metrics.alt_test import Duel, alt_test
from crowdlab.workers import Assessment, copied_stretches

GROUPS = "experts=w0[1-3],crowd=*"


def labelled(**answers):
    """A corpus of one word a unit, in which each annotator gives a label, or "-" for no span."""
    return Corpus(
        unit(
            str(n),
            "word",
            **{w: [(0, 4, x)] * (x != "-") for w, x in zip(answers, row, strict=True)},
        )
        for n, row in enumerate(zip(*answers.values(), strict=True))
    )


@pytest.fixture(scope="module")
def sample():
    return crowdlab.read("sample")


def test_a_worked_example():
    # Of 40 units, the experts agree on 25 that the model gets right and 5 that it gets wrong.
    # Ana alone departs on 8 more, and Ben alone on 2. So the experts' wins, ties and losses
    # (d = 1, 0, -1) are 5, 27 and 8 for Ana; 5, 33 and 2 for Ben; and 5, 35 and 0 for Cy.
    corpus = labelled(
        ana="A" * 30 + "B" * 8 + "AA",
        ben="A" * 38 + "BB",
        cy="A" * 40,
        model="A" * 25 + "C" * 5 + "A" * 10,
    )
    found = Assessment(corpus, "experts=ana,ben,cy")
    test = found.tests["model"]
    # t = (mean - 0.2) / (s / √40): -0.275 / 0.0905, -0.125 / 0.0659 and -0.075 / 0.0530.
    assert stats.t.ppf(test["p_value"], 39) == pytest.approx([-3.04, -1.90, -1.42], abs=0.01)
    # The three p-values, 0.002, 0.033 and 0.082, face the bars 0.05 k / (3 * 11/6) for k = 1, 2, 3.
    assert test["won"].tolist() == [True, False, False]
    row = found.table.loc["model"]
    assert row[["advantage", "winning_rate"]].tolist() == pytest.approx([35 / 40, 1 / 3])
    assert row["f1"] == pytest.approx((27 + 33 + 35) / 120)
    assert found.verdicts["model"].startswith("model has not shown that it can replace the experts")
    assert Assessment(corpus, "experts=ana,ben,cy", margin=0.3).table.at["model", "passed"]


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_the_published_procedure_on_accuracy(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=60)
    noise = {"a": 0.2, "b": 0.3, "c": 0.3, "d": 0.5, "model": 0.35}
    given = {
        w: np.where(rng.random(60) < p, rng.integers(3, size=60), truth) for w, p in noise.items()
    }
    p_values = []
    for person in "abcd":
        others = np.array([given[each] for each in "abcd" if each != person])
        ours, theirs = ((others == given[each]).mean(axis=0) for each in ("model", person))
        d = (theirs >= ours).astype(int) - (ours >= theirs)
        p_values.append(stats.ttest_1samp(d, 0.2, alternative="less").pvalue)
    bars = 0.05 * np.arange(1, 5) / 4 / (1 + 1 / 2 + 1 / 3 + 1 / 4)
    wins = max([0, *(np.flatnonzero(np.sort(p_values) <= bars) + 1)])
    corpus = labelled(**{worker: own.astype(str).tolist() for worker, own in given.items()})
    test = Assessment(corpus, {"experts": [*"abcd"]}).tests["model"]
    assert (test["p_value"].tolist(), test["won"].sum()) == (pytest.approx(p_values), wins)


def pass_rate(gap, units, per_document, people, runs=300):
    """The candidate errs on whole documents, so that mean(d) is `gap` against every person."""
    rng, document, passes = np.random.default_rng(0), np.arange(units) // per_document, 0
    for _ in range(runs):
        candidate = (rng.random(document[-1] + 1) < 0.9 - gap)[document] * 1.0
        duels = {
            str(n): Duel(candidate, (rng.random(units) < 0.9) * 1.0, document)
            for n in range(people)
        }
        passes += alt_test(duels, 0.2)["won"].mean() >= 0.5
    return passes / runs


@pytest.mark.parametrize("design", [(30, 1, 3), (100, 1, 2), (300, 10, 3), (300, 1, 5)])
def test_a_candidate_just_beyond_the_margin_passes_at_most_one_time_in_twenty(design):
    assert pass_rate(0.21, *design) <= 0.05


def test_a_candidate_as_good_as_the_people_passes():
    assert pass_rate(0, 100, 1, 3) > 0.95


def test_silence_does_not_pass_where_spans_are_rare():
    spans = "A" * 40 + "-" * 460
    found = Assessment(labelled(a=spans, b=spans, c=spans, mute="-" * 500), "experts=a,b,c")
    assert found.table.at["mute", "passed"] is False


def test_the_verdict_says_what_data_is_missing():
    few = Assessment(labelled(a="A" * 18, b="A" * 18, model="A" * 18), "experts=a,b")
    assert few.table.at["model", "passed"] is None
    assert "which is 12 more texts" in few.verdicts["model"]
    alone = Assessment(labelled(a="A" * 40, model="A" * 40), "experts=a")
    assert "needs a second expert" in alone.verdicts["model"]
    assert "nobody to test" in repr(Assessment(labelled(a="A", b="A"), "experts=*"))
    with pytest.raises(InputError, match="neither experts nor gold"):
        Assessment(labelled(a="A", b="A"))


def test_one_expert_judges_between_a_model_and_the_other_people():
    corpus = labelled(dr="A" * 40, c1="AAB" * 13 + "A", c2="AB" * 20, gpt="A" * 40, llama="B" * 40)
    found = Assessment(corpus, "experts=dr,crowd=c*,models=gpt,llama", method="majority")
    assert (found.margin, list(found.tests["gpt"].index)) == (0.1, ["c1", "c2"])
    assert found.table.loc[["gpt", "llama"], "passed"].tolist() == [True, False]


@pytest.mark.parametrize(
    "groups", ["gpt=gpt*,llama=llama*", "gpt=gpt*", "models=gpt*,llama=llama*"]
)
def test_models_are_not_passed_by_comparison_with_each_other(groups):
    poor = "AB" * 20
    corpus = labelled(dr="A" * 40, gpt1="AAB" * 13 + "A", gpt2=poor, llama1=poor, llama2=poor)
    found = Assessment(corpus, f"experts=dr,{groups}", method="majority")
    assert set(found.table["passed"]) == {None}
    assert "--groups people=" in found.verdicts["gpt1"]


def test_once_the_models_are_named_the_others_are_people():
    corpus = labelled(dr="A" * 40, ana="AB" * 20, ben="AB" * 20, gpt="A" * 40)
    assert Assessment(corpus, "experts=dr,models=gpt").table.at["gpt", "passed"]


@pytest.mark.parametrize("converted", [False, True])
def test_invented_quotes_and_broken_replies_count_against_a_model(tmp_path, converted):
    texts = [f"Mirel bought {n} pears." for n in range(200)]
    experts = {name: [(0, 5, "PER")] for name in ("ana", "ben", "cy")}
    right = [{"text": "Mirel", "label": "PER"}]
    invented = [*right, {"text": "Ossin", "label": "PER"}, {"text": "Tarnby", "label": "LOC"}]
    lines = [
        {"text": text, "model": model, "response": reply}
        for n, text in enumerate(texts)
        for model, reply in {
            "sound": json.dumps(right),
            "inventing": json.dumps(invented),
            "breaking": json.dumps(right)[: None if n < 50 else 12],
        }.items()
    ]
    (replies := tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, lines)))
    corpus = crowdlab.read(Corpus(unit(str(n), t, **experts) for n, t in enumerate(texts)), replies)
    if converted:
        crowdlab.write(corpus, tmp_path / "all.jsonl")
        corpus = crowdlab.read(tmp_path / "all.jsonl")
    found = Assessment(corpus, "experts=ana,ben,cy")
    table = found.table.loc[["sound", "inventing", "breaking"]]
    assert table["passed"].tolist() == [True, False, False]
    assert table["precision"].tolist() == pytest.approx([1, 1 / 3, 1])
    assert table["recall"].tolist() == pytest.approx([1, 1, 1 / 4])
    assert "400 invented quotes" in found.verdicts["inventing"]
    assert "150 broken answers" in found.verdicts["breaking"]


def test_scores_are_those_of_the_agreement_and_of_gold(sample):
    table = Assessment(sample, GROUPS, "experts=2,crowd=0.5", method="majority").table
    crowd = [worker for worker in sample.workers if worker > "w03"]
    experts = Agreement(sample.without_workers(crowd)).overall()["span_f1"]
    assert table.at["the experts", "f1"] == pytest.approx(experts)
    assert (table["low"] < table["f1"]).all() and (table["f1"] < table["high"]).all()
    own_work = sample.without_workers(["w01", "w02", "w03"])
    judged = sum(bool(each.judgments) for each in own_work)
    assert (
        table.at["the consensus of crowd", "cost"] == 0.5 * own_work.counts()["judgments"] / judged
    )
    by_gold = crowdlab.workers.WorkerAnalysis(sample, crowdlab.Majority().fit(sample)).table["f1"]
    assert Assessment(sample).table["f1"].to_dict() == pytest.approx(by_gold.to_dict())


def test_the_command_prints_verdicts_and_writes_the_table(sample, tmp_path, capsys):
    crowdlab.write(simulate(sample, SAMPLE_CROWD, per_unit=11), source := tmp_path / "in.jsonl")
    assert main(["assess", str(source), "--groups", GROUPS, "-o", str(tmp_path / "t.csv")]) == 0
    printed = capsys.readouterr()
    assert "w04 can replace the experts" in printed.out
    assert re.search(r"^w01 +experts ", printed.out, re.M)
    assert "The group experts has w01, w02, w03." in printed.err
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        rows = {row["annotator"]: row for row in csv.DictReader(file)}
    assert rows["w11"]["verdict"].startswith("w11 has not shown")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--groups", "experts=dr-*"], "no annotator's name matches 'dr-*'"),
        (["--groups", "experts"], "is not NAME=VALUE"),
        (["--groups", "all=*,experts=w01"], "Put it first"),
        (["--costs", "w01=1,50"], "one cost"),
        (["--costs", "w01=cheap"], "one cost"),
        (["--margin", "20"], "from 0 to 1"),
    ],
)
def test_a_bad_group_cost_or_margin_is_explained(options, message, capsys):
    assert main(["assess", "sample", *options]) == 2
    assert message in capsys.readouterr().err


def with_copy(corpus, copier, source, positions):
    def copied(each):
        own = {judgment.worker: judgment for judgment in each.judgments}
        own[copier] = replace(own[source], worker=copier)
        return replace(each, judgments=tuple(own.values()))

    return Corpus(copied(each) if n in positions else each for n, each in enumerate(corpus))


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(0)
    return labelled(**{name: rng.choice([*"AAAAB-"], 500).tolist() for name in ("ana", "ben")})


def test_a_copied_fifth_is_found_in_its_place(pair):
    assert copied_stretches(pair).empty
    (found,) = copied_stretches(with_copy(pair, "ben", "ana", range(200, 300))).itertuples()
    assert (found.worker, found.other) == ("ana", "ben")
    assert (int(found.first), int(found.last)) == pytest.approx((200, 300), abs=10)


def test_an_accepted_pre_annotation_is_found(pair):
    def offered(position):
        taken = position if position < 100 else position - 50
        return pair[taken].judgments[0].spans

    found = copied_stretches(pair, {str(n): offered(n) for n in range(500)})
    assert found[["worker", "other"]].to_numpy().tolist() == [["ana", "the pre-annotation"]]


@pytest.mark.real_data
def test_ner_has_no_copied_stretch_until_one_is_planted(data_folder):
    ner = crowdlab.read("ner")
    assert copied_stretches(ner).empty
    panels = [{judgment.worker for judgment in each.judgments} for each in ner]
    copier, source = Agreement(ner).by_pair().nlargest(1, "units").iloc[0][["first", "second"]]
    shared = [n for n, panel in enumerate(panels) if {copier, source} <= panel]
    fifth = set(shared[: sum(copier in panel for panel in panels) // 5])
    found = copied_stretches(with_copy(ner, copier, source, fifth))
    assert found[["worker", "other"]].to_numpy().tolist() == [[copier, source]]


@pytest.mark.real_data
def test_one_command_judges_a_person_and_one_ranks_models(data_folder, capsys):
    crowds = data_folder / "crowds"
    assert main(["assess", str(crowds / "nemo-pilot.jsonl"), "--groups", "experts=w00[1-3]"]) == 0
    printed = capsys.readouterr().out
    assert "w009 can replace" in printed and "w010 has not shown" in printed
    assert main(["assess", str(crowds / "climate-llm.jsonl"), "--groups", "models=*"]) == 0
    assert "The best candidate is w001, with an F1 of 42.3%." in capsys.readouterr().out
