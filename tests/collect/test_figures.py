import math

import pytest
from collect_helpers import LINKED, RIGHT, WRONG, desk_of, make_job, work
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import crowdlab
from crowdlab.collect import Figures, Rules, Sweep, pooling_test, rehearse, start_round
from crowdlab.collect.plan import Role
from crowdlab.datasets.simulate import SimulatedWorker
from crowdlab.metrics import evaluate, evaluate_links


def test_the_pooling_table():
    result = pooling_test(880, 140, 120)
    assert (result.crowd, result.pooled) == ((880, 140), (1000, 140))
    expected = stats.chi2_contingency([[880, 140], [1000, 140]])
    assert pooling_test(880, 140, 120, yates=True).p_value == pytest.approx(expected.pvalue)
    assert math.isnan(pooling_test(10, 0, 5).p_value)


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(0, 5000))
def test_chi_square_by_the_formula_for_a_two_by_two_table(a, b, missed):
    c, d = a + missed, b
    statistic = (a + b + c + d) * (a * d - b * c) ** 2 / ((a + b) * (c + d) * (a + c) * (b + d))
    result = pooling_test(a, b, missed)
    assert result.chi_square == pytest.approx(statistic, abs=1e-9)
    assert result.p_value == pytest.approx(stats.chi2.sf(statistic, 1), abs=1e-6)


def test_the_sweep_equals_voting_afresh_at_each_threshold():
    corpus = crowdlab.read("sample")
    known = dict(list(corpus.gold.items())[:30])
    table = Sweep(corpus, known=known).table().query("label == '(all)'")
    assert len(table) == 12
    for row in table.itertuples():
        vote = crowdlab.aggregator(row.vote, threshold=row.threshold).fit(corpus, known=known)
        assert row.f1 == evaluate(vote.predict(corpus)).f1
    links = Sweep(corpus, links=True)
    assert list(links.votes) == ["simple-vote", "experience-vote"]
    voted = crowdlab.aggregator("simple-vote").fit_predict(corpus)
    assert links.scores("simple-vote", 0.4).to_dict() == evaluate_links(voted).to_dict()


def test_the_figures_of_a_worked_job(tmp_path):
    job, ticks = make_job(tmp_path, count=20, gold=20, judgments=2), iter(range(0, 10**6, 18))
    assert Figures(job).sweep is None and Figures(job).workers().empty
    job.roster.invite("absent")
    work(desk_of(job, "careless", clock=lambda: next(ticks)), lambda task: (WRONG,))
    half = desk_of(job, "ana", clock=lambda: next(ticks))
    work(half, lambda task: (RIGHT,), limit=10)
    figures = Figures(job)
    assert figures.progress() == {"tasks": 16, "complete": 0, "judgments": 8, "to go": 24}
    assert list(figures.funnel().values()) == [3, 2, 0, 0, 2, 1, 1]
    workers = figures.workers()[["stage", "trust", "judgments", "f1", "seconds"]]
    assert workers.to_numpy().tolist() == [["trusted", 1, 10, 1, 18], ["blocked", 0, 15, 0, 18]]
    assert figures.scored_role == Role.WORK
    assert figures.sweep.pooling("trust-vote", 0.24).crowd == (16, 0)
    cost = figures.cost(pay=0.03, fee=0.28)
    assert cost.judgments.tolist() == [8, 2, 0, 15, 25]
    assert cost.loc["total", ["hours", "cost"]].tolist() == pytest.approx([25 / 200, 25 * 0.0384])
    assert figures.elapsed_hours() == pytest.approx(50 * 18 / 3600)
    assert job.shortage() is None
    job.roster.block("absent")
    assert "has 1 who may work" in job.shortage()


def test_correction_outcomes(tmp_path):
    job = make_job(tmp_path, count=1, gold=1, judgments=2, gold_share=0)
    work(desk_of(job, "ana"), lambda task: (RIGHT[:1],))
    work(desk_of(job, "ben"), lambda task: (RIGHT,))
    start_round(job, "correct", judgments=1)
    work(desk_of(job, "chi"), lambda task: (RIGHT[1:],))
    assert Figures(job).corrections().to_dict("index") == {
        "DOSE": {"improved": 1, "unchanged": 1, "worse": 0},
        "DRUG": {"improved": 0, "unchanged": 0, "worse": 2},
    }


def test_a_rehearsal_runs_every_round_through_quality_control(tmp_path):
    job = make_job(tmp_path, count=30, gold=30, judgments=2, rules=Rules(training=0))
    crowd = [SimulatedWorker("a"), SimulatedWorker("b"), SimulatedWorker("idler", miss=1, pace=0.1)]
    for mode in (None, "correct", "link"):
        if mode:
            start_round(job, mode)
        rehearse(job, crowd)
        assert job.wanted() == 0 and job.standings()["idler"].stage == "blocked"
    assert all(j.links == LINKED for unit in job.corpus() for j in unit.judgments)
    with pytest.raises(crowdlab.InputError, match="Rehearse on a new job"):
        rehearse(job, crowd[:1])
