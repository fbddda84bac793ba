from dataclasses import replace
from itertools import combinations

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from tiny import any_answer, unit

import crowdlab
from crowdlab import Corpus, InputError, Judgment, Unit
from crowdlab.datasets.simulate import make_crowd, simulate
from crowdlab.metrics import Agreement, confused_labels, disputed_phrases

MIREL = (0, 5, "PER")
FIGURES = ["span_f1", "overlap_f1", "alpha", "kappa"]
LABELS = (None, "LOC", "PER")


@pytest.fixture(params=range(3))
def crowd(request):
    """[worker, unit, token] of label numbers, NaN where they did not look, and its agreement."""
    random = np.random.default_rng(request.param)
    truth = random.choice(3, (30, 5), p=[0.6, 0.2, 0.2])
    data = np.where(random.random((4, 30, 5)) < 0.7, truth, random.choice(3, (4, 30, 5))) * 1.0
    data[random.random((4, 30)) < 0.35] = np.nan
    units = []
    for i in range(30):
        answers = {
            f"w{w}": [(2 * t, 2 * t + 1, LABELS[int(k)]) for t, k in enumerate(data[w, i]) if k]
            for w in random.permutation(4)
            if not np.isnan(data[w, i, 0])
        }
        units.append(unit(str(i), "a b c d e", doc=f"d{i // 10}", **answers))
    return data, Agreement(Corpus(units))


def alpha(data):
    return krippendorff.alpha(data.reshape(len(data), -1), level_of_measurement="nominal")


def test_alpha_equals_the_krippendorff_library(crowd):
    data, agreement = crowd
    assert agreement.overall()["alpha"] == pytest.approx(alpha(data))
    assert agreement.by_document().at["d1", "alpha"] == pytest.approx(alpha(data[:, 10:20]))
    people = np.where(np.isnan(data), np.nan, data == 2)
    assert agreement.by_label().at["PER", "alpha"] == pytest.approx(alpha(people))
    assert agreement.by_pair().at[0, "alpha"] == pytest.approx(alpha(data[:2]))


def test_kappa_equals_scikit_learn_and_pools_over_pairs(crowd):
    data, agreement = crowd
    observed = expected = 0
    for row, pair in zip(agreement.by_pair().itertuples(), combinations(data, 2), strict=True):
        shared = ~np.isnan(pair).any(axis=0)
        first, second = (each[shared] for each in pair)
        kappa = cohen_kappa_score(first, second)
        assert (row.kappa, row.units) == (pytest.approx(kappa), shared[:, 0].sum())
        assert agreement.pair(row.second, row.first)["kappa"] == pytest.approx(kappa)
        observed += (first != second).sum()
        expected += (first != second).sum() / (1 - kappa)
    assert agreement.overall()["kappa"] == pytest.approx(1 - observed / expected)


@given(st.lists(st.lists(any_answer, max_size=3), max_size=3))
def test_span_f1_equals_brute_force(answers):
    units = [
        Unit(str(i), "ab cd ef ghi", tuple(Judgment(f"w{w}", s) for w, s in enumerate(own)))
        for i, own in enumerate(answers)
    ]
    marks = [
        (span in other, any(span.label == o.label and span.overlaps(o) for o in other))
        for own in answers
        for pair in combinations(own, 2)
        for spans, other in (pair, pair[::-1])
        for span in set(spans)
    ]
    expected = np.mean(marks, axis=0).tolist() if marks else [np.nan] * 2
    found = Agreement(Corpus(units)).overall()[["span_f1", "overlap_f1"]].tolist()
    assert found == pytest.approx(expected, nan_ok=True)


def test_workers_with_no_document_in_common_have_no_agreement():
    agreement = Agreement(
        Corpus([unit("1", "Mirel ran", A=[MIREL]), unit("2", "Ossin sat", B=[MIREL])])
    )
    for row in (agreement.overall(), agreement.pair("A", "B")):
        assert row[FIGURES].isna().all() and "0 shared documents" in row["reason"]
    with pytest.raises(InputError, match="two of the workers"):
        agreement.pair("A", "Z")


def test_one_lone_span_is_not_perfect_agreement():
    agreement = Agreement(Corpus([unit("1", "Mirel ran", A=[MIREL], B=[], C=[])]))
    pairs = agreement.by_pair().set_index(["first", "second"])
    assert pairs["span_f1"].tolist() == pytest.approx([0, 0, np.nan], nan_ok=True)
    assert "no span" in pairs.at[("B", "C"), "reason"]
    assert agreement.overall()[FIGURES].tolist() == pytest.approx([0] * 4)


def test_an_unused_label_and_an_idle_worker_have_no_data():
    units = [unit("1", "Mirel ran", A=[MIREL], B=[MIREL])]
    agreement = Agreement(Corpus(units, labels=["LOC"], workers=["C"]))
    labels, workers = agreement.by_label(), agreement.by_worker()
    assert labels.loc["PER", FIGURES].tolist() == workers.loc["A", FIGURES].tolist() == [1] * 4
    for row in (labels.loc["LOC"], workers.loc["C"]):
        assert row[FIGURES].isna().all() and row["reason"].startswith("no data")


def test_chance_agreement_that_is_total_has_its_own_reason():
    row = Agreement(Corpus([unit("1", "Mirel", A=[MIREL], B=[MIREL])])).overall()
    assert row["span_f1"] == 1 and np.isnan(row["alpha"]) and "same label" in row["reason"]


def test_an_outer_span_does_not_hide_a_nested_label():
    nested = [(0, 14, "ORG"), (8, 14, "LOC")]
    agreement = Agreement(Corpus([unit("1", "Bank of Tarnby", A=nested, B=nested[1:])]))
    assert agreement.by_label().loc["LOC", FIGURES].tolist() == [1] * 4


@pytest.fixture(scope="module")
def sample():
    return crowdlab.read("sample")


def test_intervals_equal_those_of_scoring_each_resample_afresh(sample):
    corpus, draws = sample[:40], 20
    documents, figures = corpus.documents(), []
    shares = np.full(len(documents), 1 / len(documents))
    for counts in np.random.default_rng(0).multinomial(len(documents), shares, draws):
        chosen = [p for own, n in zip(documents, counts, strict=True) for p in own * n]
        again = Corpus(replace(corpus[p], id=str(number)) for number, p in enumerate(chosen))
        figures.append(Agreement(again).overall()[FIGURES].tolist())
    found = Agreement(corpus).intervals(resamples=draws)
    assert found[["low", "high"]].T.to_numpy() == pytest.approx(
        np.quantile(figures, [0.025, 0.975], axis=0)
    )
    assert (found["low"] < found["value"]).all() and (found["value"] < found["high"]).all()


def test_a_sample_of_couples_gives_nearly_the_interval_of_all(sample, monkeypatch):
    crowd = simulate(sample[:60], make_crowd(careful=10, sloppy=5, lazy=5), per_unit=20)
    exact = Agreement(crowd).intervals()
    monkeypatch.setattr("crowdlab.metrics.agreement._ENOUGH_PAIRS", 2_000)
    monkeypatch.setattr("crowdlab.metrics.agreement._ENOUGH_COUPLES", 30)
    found = Agreement(crowd).intervals()
    assert 0 < (found - exact).abs().to_numpy().max() < 0.005


def test_intervals_are_undefined_where_nobody_shares_a_unit():
    assert (
        Agreement(Corpus([unit("u", "Mirel", a=[(0, 5, "PER")])])).intervals().isna().all(axis=None)
    )


def test_rounds_come_in_their_natural_order_each_with_its_own_agreement():
    mirel = [(0, 5, "PER")]
    units = [
        replace(unit(name, "Mirel met", a=mirel, b=other), meta={"Round": name})
        for name, other in [("10", mirel), ("2", [])]
    ]
    agreement = Agreement(Corpus(units))
    assert list(agreement.by_round()["span_f1"].items()) == [("2", 0), ("10", 1)]
    with pytest.raises(InputError, match="'week'"):
        agreement.by_round("week")


def test_confusions_are_counted_by_place_with_an_example():
    loc, org, mills = (0, 6, "LOC"), (0, 6, "ORG"), (0, 12, "ORG")
    corpus = Corpus(
        [
            unit("u1", "Tarnby won", a=[loc], b=[org], c=[org]),
            unit("u2", "TARNBY Mills", a=[loc], b=[mills], c=[]),
            unit("u3", "Quenby won", a=[loc], b=[loc], c=[loc]),
        ]
    )
    assert confused_labels(corpus).to_numpy().tolist() == [
        ["LOC", "ORG", 1, "Tarnby", "u1", "[Tarnby] won"]
    ]
    phrases = disputed_phrases(corpus)
    assert phrases[["phrase", "places", "answers"]].to_numpy().tolist() == [
        ["TARNBY", 2, "LOC 2, ORG 2, other edges 1, not marked 1"],
        ["TARNBY Mills", 1, "other edges 1, ORG 1, not marked 1"],
    ]
