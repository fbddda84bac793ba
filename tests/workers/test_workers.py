from dataclasses import replace

import numpy as np
import pytest
from tiny import spans, unit

from crowdlab import Corpus, InputError, aggregator, datasets
from crowdlab.datasets.simulate import KINDS, make_crowd, simulate
from crowdlab.workers import WorkerAnalysis, exclude
from crowdlab.workers.leave_out import split_crowd

MIREL, OSSIN = (0, 5, "PER"), (10, 15, "PER")
TEXT = "Mirel met Ossin"


def analyse(corpus, method="majority", **options):
    return WorkerAnalysis(corpus, aggregator(method).fit(corpus), **options)


def flagged(analysis):
    return analysis.flags.groupby("flag")["worker"].agg(set).to_dict()


@pytest.fixture(scope="module")
def sample():
    return datasets.load("sample")


def test_a_worker_is_scored_without_their_own_vote():
    # With both votes, the tie would go to the entity and `a` would look flawless.
    table = analyse(Corpus([unit("u", TEXT, a=[MIREL, OSSIN], b=[MIREL])])).table
    assert table[["precision", "recall"]].to_numpy().tolist() == [[0.5, 1], [1, 0.5]]


@pytest.mark.parametrize("method", ["hmm-crowd", "simple-vote"])
def test_references_equal_a_refit_without_that_worker(sample, method):
    corpus = sample.without_workers(["w10", "w11", "w12"]).without_gold()
    references = analyse(corpus, method).references
    rest = corpus.without_workers(["w07"])
    expected = aggregator(method).fit_predict(rest).spans
    judged = [i for i, each in enumerate(rest) if each.judgments != corpus[i].judgments]
    assert [references.lookup("w07", i) for i in judged] == [expected[i] for i in judged]


def test_words_that_only_one_worker_marks_do_not_come_back_to_vouch_for_them():
    corpus = Corpus(unit(str(i), TEXT, a=[MIREL, OSSIN], b=[MIREL]) for i in range(40))
    assert analyse(corpus, "hmm-crowd").table.at["a", "precision"] == 0.5


def test_in_a_crowd_those_left_out_together_seldom_meet():
    teams = [{f"{team}{seat}": [] for seat in range(8)} for team in "abcde"]
    folds = split_crowd(Corpus(unit(str(i), TEXT, **team) for i, team in enumerate(teams)))
    assert len(folds) == 10 and sum(map(len, folds)) == 40
    assert all(len(fold & team.keys()) <= 1 for fold in folds for team in teams)


def test_gold_and_known_answers_are_used_where_there_are_some():
    corpus = Corpus(
        [unit("1", TEXT, [OSSIN], a=[MIREL], b=[MIREL]), unit("2", TEXT, a=[MIREL], b=[MIREL])]
    )
    assert analyse(corpus).table.at["a", "f1"] == 0.5
    assert analyse(corpus, use_gold=False).table.at["a", "f1"] == 1
    assert analyse(corpus, known={"1": spans(MIREL)}).table.at["a", "f1"] == 1
    assert "in 1 of 2 texts, elsewhere" in analyse(corpus).against
    assert "not who is right" in analyse(corpus).against


def test_errors_confusion_and_label_scores_of_a_worked_example():
    gold = [MIREL, OSSIN]
    corpus = Corpus(
        [
            unit("1", TEXT, gold, a=[MIREL, (10, 15, "LOC")]),
            unit("2", TEXT, gold, a=[(6, 9, "LOC"), OSSIN]),
        ]
    )
    analysis = analyse(corpus)
    assert analysis.error_counts.loc["a"].tolist() == [1, 1, 1, 0, 0, 0]
    assert analysis.errors[["position", "kind"]].to_numpy().tolist() == [
        [0, "wrong label"],
        [1, "missed"],
        [1, "spurious"],
    ]
    assert analysis.confusion("a").to_numpy().tolist() == [[0, 0, 0], [1, 2, 1], [1, 0, 0]]
    assert analysis.by_label.set_index("label").loc[
        "PER", ["precision", "recall", "spans"]
    ].tolist() == [1, 0.5, 4]
    with pytest.raises(InputError, match="no worker 'z'"):
        analysis.confusion("z")


def test_idle_lone_and_flawless_newcomers_are_not_vouched_for():
    units = [unit("1", TEXT, a=[MIREL], b=[MIREL]), unit("2", TEXT, lone=[MIREL])]
    analysis = analyse(Corpus(units, workers=["idle"]))
    table = analysis.table
    assert flagged(analysis) == {"too little data": {"a", "b", "idle", "lone"}}
    assert table.loc[["idle", "lone"], ["f1", "f1_low"]].isna().all(axis=None)
    assert table.at["idle", "reasons"].startswith("No data")
    assert table.at["a", "f1"] == 1 and table.at["a", "f1_low"] < 0.3
    assert analysis.confusion("idle").to_numpy().sum() == 0


@pytest.mark.parametrize("answers", [{"a": [MIREL]}, {"a": [], "b": []}], ids=["alone", "blank"])
def test_a_corpus_with_nothing_to_score_gives_undefined_scores(answers):
    analysis = analyse(Corpus([unit("u", TEXT, **answers)]))
    assert analysis.table["f1"].isna().all() and analysis.errors.empty


def test_intervals_cover_the_true_recall(sample):
    crowd = [replace(KINDS["copier"], name=f"w{number}", miss=0.3) for number in range(40)]
    table = analyse(simulate(sample, crowd, per_unit=10)).table
    assert ((table["recall_low"] < 0.7) & (table["recall_high"] > 0.7)).mean() >= 0.9
    assert (table["recall_high"] - table["recall_low"]).mean() < 0.25


@pytest.mark.parametrize("seed", range(2))
def test_each_planted_fault_is_flagged_without_gold_and_nobody_else(sample, seed):
    crowd = make_crowd(careful=4, lazy=1, sloppy=1, confused=1, spammer=1, seed=seed)
    copier = replace(KINDS["copier"], name="twin", copies="w06")
    corpus = simulate(sample, [*crowd, copier], repeat=2, seed=seed)
    analysis = analyse(corpus.without_gold(), "hmm-crowd")
    assert flagged(analysis) == {
        "skips text": {"w05"},
        "confuses two labels": {"w07"},
        "spammer": {"w08"},
        "copies another worker": {"w06", "twin"},
    }
    assert "w06" in analysis.table.at["twin", "reasons"]
    assert np.corrcoef(analysis.table["f1"], analyse(corpus).table["f1"])[0, 1] > 0.95


@pytest.mark.parametrize("others", [{"spammer": 2}, {"lazy": 1}, {"sloppy": 1}, {}])
def test_two_careful_workers_are_not_taken_for_copiers(sample, others):
    corpus = simulate(sample, make_crowd(careful=2, **others), repeat=3)
    assert "copies another worker" not in flagged(analyse(corpus.without_gold(), "hmm-crowd"))


def test_one_export_under_two_names_is_flagged():
    corpus = Corpus(unit(str(i), TEXT, a=[MIREL, OSSIN], b=[MIREL, OSSIN]) for i in range(50))
    assert flagged(analyse(corpus)) == {"copies another worker": {"a", "b"}}


@pytest.mark.parametrize("answer", [[], [(0, 15, "LOC")]], ids=["nothing", "everything"])
def test_the_same_answer_everywhere_is_spam(answer):
    good = {name: [MIREL] for name in "abc"}
    corpus = Corpus(unit(str(i), TEXT, **good, spam=answer) for i in range(20))
    assert flagged(analyse(corpus)) == {"spammer": {"spam"}}


def test_excluding_a_worker_shows_what_changed_and_leaves_the_model_alone():
    corpus = Corpus([unit("u", TEXT, a=[MIREL, OSSIN], b=[MIREL])])
    model = aggregator("majority").fit(corpus)
    result = exclude(corpus, model, ["a"])
    assert result.changes[["change", "span"]].to_numpy().tolist() == [["removed", "Ossin"]]
    assert list(result.model.workers_.index) == ["b"] and len(model.workers_) == 2
    assert exclude(corpus, model, ["a"], known={"u": spans(OSSIN)}).changes.empty
