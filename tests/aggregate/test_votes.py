import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdlab import Corpus, InputError, Judgment, Link, Span, Unit
from crowdlab.aggregate.votes import ExperienceVote, SimpleVote, TrustVote

TEXT = "oral or nasal steroids daily"
ORAL = Span(0, 22, "TYPE", ((0, 4), (14, 22)))
NASAL = Span(8, 22, "TYPE")
DAILY = Span(23, 28, "FREQUENCY")


def unit(name, *answers, **extras):
    judgments = (Judgment(w, tuple(s), **extras) for w, s in zip("abcdefg", answers, strict=False))
    return Unit(name, TEXT, tuple(judgments))


def scores(consensus, position=0):
    return {span: span.confidence for span in consensus.spans[position]}


def test_simple_vote_keeps_overlapping_and_discontinuous_spans():
    corpus = Corpus([unit("u", [ORAL, NASAL], [ORAL, NASAL], [NASAL, DAILY], [], [])])
    assert scores(SimpleVote().fit_predict(corpus)) == {ORAL: 0.4, NASAL: 0.6}


def test_marking_nothing_counts_and_not_looking_does_not():
    corpus = Corpus([unit("u", [DAILY], [], [])], workers=["d"])
    model = SimpleVote().fit(corpus)
    assert scores(model.predict(corpus)) == {}
    assert scores(model.predict(corpus, threshold=1 / 3)) == {DAILY: pytest.approx(1 / 3)}


def test_a_span_marked_twice_by_one_worker_is_one_vote():
    corpus = Corpus([unit("u", [DAILY, DAILY], [], [], [], [])])
    assert scores(SimpleVote().fit_predict(corpus)) == {}


@given(st.lists(st.integers(1, 100), min_size=1, max_size=5), st.integers(0, 2))
def test_a_score_exactly_at_the_threshold_is_accepted(percents, silent):
    judgments = [Judgment(f"w{i}", (DAILY,), trust=p / 100) for i, p in enumerate(percents)]
    judgments += [Judgment(f"s{i}", trust=1.0) for i in range(silent)]
    corpus = Corpus([Unit("u", TEXT, tuple(judgments))])
    exact = float(Fraction(sum(percents), 100 * len(judgments)))
    assert TrustVote(exact).fit_predict(corpus).spans == [(DAILY,)]
    if exact < 1:
        assert TrustVote(exact + 1e-6).fit_predict(corpus).spans == [()]


def test_trust_vote_accepts_a_sum_that_floating_point_puts_just_below():
    assert (0.7 + 0.1) / 2 < 0.4
    judgments = (Judgment("a", (DAILY,), trust=0.7), Judgment("b", (DAILY,), trust=0.1))
    consensus = TrustVote(0.4).fit_predict(Corpus([Unit("u", TEXT, judgments)]))
    assert scores(consensus) == {DAILY: 0.4}


def test_trust_is_the_share_of_known_units_matched_exactly():
    corpus = Corpus(
        [
            unit("g1", [NASAL, DAILY], [NASAL], [NASAL, DAILY]),
            unit("g2", [], [], [ORAL]),
            unit("u", [ORAL], [ORAL, DAILY], [NASAL], [NASAL]),
        ]
    )
    model = TrustVote().fit(corpus, known={"g1": [DAILY, NASAL], "g2": []})
    assert model.workers_.weight.to_dict() == pytest.approx(
        {"a": 1, "b": 0.5, "c": 0.5, "d": 2 / 3}
    )
    consensus = model.predict(corpus)
    assert scores(consensus, 2) == pytest.approx({ORAL: 1.5 / 4, NASAL: (0.5 + 2 / 3) / 4})
    assert "no trust and no gold text: 1" in consensus.notes[0]


def test_trust_vote_needs_trust_and_does_not_read_the_gold_layer():
    judged = Unit("u", TEXT, (Judgment("a", (DAILY,)),), gold=Judgment("gold", (DAILY,)))
    with pytest.raises(InputError, match=r"--gold.*simple-vote"):
        TrustVote().fit(Corpus([judged]))


@pytest.mark.parametrize(
    ("scale", "light"), [("log", math.log(2) / math.log(4)), ("linear", 1 / 3)]
)
def test_experience_vote(scale, light):
    corpus = Corpus([unit("u", [NASAL], [NASAL, DAILY]), unit("v", []), unit("w", [])])
    found = scores(ExperienceVote(threshold=0.1, scale=scale).fit_predict(corpus))
    assert found == pytest.approx({NASAL: (1 + light) / 2, DAILY: light / 2})


def test_a_new_worker_has_the_experience_of_the_new_batch():
    model = ExperienceVote(scale="linear").fit(Corpus([unit(name, []) for name in "uvwx"]))
    batch = Corpus([Unit("n", TEXT, (Judgment("new", (DAILY,)),))])
    assert scores(model.predict(batch)) == {DAILY: 0.25}


def test_links_are_voted_on_and_need_both_ends():
    both = (Link("attribute", 0, 2), Link("attribute", 1, 2))
    judgments = (
        Judgment("a", (ORAL, NASAL, DAILY), both),
        Judgment("b", (DAILY, NASAL), (Link("attribute", 1, 0),)),
        Judgment("c", (DAILY, NASAL), (Link("attribute", 0, 1),)),
        Judgment("d"),
        Judgment("e"),
    )
    corpus = Corpus([Unit("u", TEXT, judgments)])
    ((_, answer),) = SimpleVote().fit_predict(corpus)
    assert answer.linked() == [("attribute", NASAL, DAILY)]
    assert answer.links[0].confidence == 0.4
    ((_, reviewed),) = SimpleVote().fit_predict(corpus, known={"u": [NASAL]})
    assert reviewed.links == ()


@pytest.mark.parametrize(
    ("vote", "named"), [(SimpleVote(1.5), "threshold"), (ExperienceVote(scale="square"), "scale")]
)
def test_bad_settings(vote, named):
    with pytest.raises(InputError, match=named):
        vote.fit(Corpus([unit("u", [])]))
