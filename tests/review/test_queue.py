"""A review's questions: their places, answers and order, and what it learns and says on the way."""

import shutil
import time
from itertools import combinations
from math import e, prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import spans, unit

import crowdlab
from crowdlab import Auto, Check, Corpus, Judgment, Span, Unit, aggregator
from crowdlab.review import PhraseRule, Preview, Review, ranking
from crowdlab.review.passage import reaching

TEXT = "Mirel met Ossin in Tarnby"
MIREL, OSSIN, TARNBY = spans((0, 5, "PER"), (10, 15, "PER"), (19, 25, "LOC"))
SAMPLE = crowdlab.read("sample")


def start(*units, path=None, method="simple-vote"):
    return Review(corpus := Corpus(units), aggregator(method).fit(corpus), path)


@pytest.fixture(scope="module")
def model():
    return Auto().fit(SAMPLE.without_gold())


@pytest.fixture
def review(model):
    return Review(SAMPLE.without_gold(), model)


def answer_with_gold(review, rank):
    dispute = review.dispute(rank)
    right = reaching(SAMPLE[dispute.passage.position].gold.spans, dispute.place)
    review.confirm(dispute, right)
    return len({*dispute.answers[0].spans} ^ {*right})


def places(review):
    return review.queue[["position", "start", "end"]].to_numpy().tolist()


marks = st.builds(lambda at, size: (at, at + size, "X"), st.integers(0, 20), st.integers(1, 5))


@settings(max_examples=40)
@given(st.lists(st.lists(marks, max_size=3, unique=True), min_size=2, max_size=3))
def test_the_places_are_the_runs_of_overlapping_spans_on_which_workers_differ(answers):
    review = start(
        unit("u", "abcdefghijklmnopqrstuvwxy", **dict(zip("abc", answers, strict=False)))
    )
    every = {mark for own in answers for mark in own}
    inner = {at for low, high, _ in every for at in range(low + 1, high)}
    starts, ends = (sorted({mark[side] for mark in every} - inner) for side in (0, 1))
    split = [mark for mark in every if not all(mark in own for own in answers)]
    runs = zip(starts, ends, strict=True)
    expected = [[0, low, high] for low, high in runs if any(low <= m[0] < high for m in split)]
    assert sorted(places(review)) == expected


def test_without_any_span_only_a_disputed_label_of_a_text_is_asked_about():
    tones = tuple(Judgment(who, attributes={"tone": who}) for who in "ab")
    review = start(unit("calm", TEXT, a=[], b=[]), Unit("empty", "", tones), method="auto")
    assert places(review) == [[1, 0, 0]]
    review.confirm(review.dispute(0))
    assert review.next_open() is None


def test_a_span_over_everything_does_not_make_one_question_of_a_text():
    words = [(at, at + 2, "X") for at in range(0, 15, 3)]
    review = start(unit("u", "aa bb cc dd ee", a=words, b=words, c=[(0, 14, "X")]))
    assert sorted(places(review)) == [[0, low, high] for low, high, _ in words]


@pytest.mark.parametrize(("confidence", "asked"), [(0.4, [[0, 19, 25]]), (0.2, [])])
def test_what_no_worker_marked_is_asked_about_if_the_model_suspects_it(confidence, asked):
    corpus = Corpus([unit("u", TEXT, a=[(0, 5, "PER")], b=[(0, 5, "PER")])])
    model = aggregator("simple-vote").fit(corpus)
    suspect = {"start": 19, "end": 25, "label": "LOC", "confidence": confidence, "chosen": False}
    table = model.candidates(corpus)
    table.loc[1] = suspect | {"id": "u", "span": "Tarnby"}
    model.candidates, model.learns_quickly = lambda corpus: table, True
    review = Review(corpus, model)
    assert places(review) == asked and review.progress().left == confidence
    for dispute in map(review.dispute, review.queue.index):
        assert dispute.answers == (((), ("a", "b")), ((TARNBY,), ()))


def test_a_confirmation_vouches_for_its_place_and_for_nothing_between_the_spans_given():
    answers = {"a": [(0, 5, "PER"), (10, 15, "PER")], "b": [(10, 15, "PER")], "c": []}
    review = start(unit("u", TEXT, **answers))
    dispute = review.dispute(places(review).index([0, 0, 5]))
    review.confirm(dispute, [longer := Span(0, 9, "PER"), TARNBY])
    assert [(s, s.meta["provenance"]) for s in review.final().spans[0]] == [
        (longer, "confirmed"),
        (OSSIN, "simple-vote"),
        (TARNBY, "confirmed"),
    ]
    assert review.outcome.checks == [Check("u", 0, 9, (longer,)), Check("u", 19, 25, (TARNBY,))]
    assert review.queue["done"].sum() == 1 and review.known() == {}
    review.undo()
    assert review.final().spans[0] == (OSSIN,)


def test_the_answers_are_the_likeliest_sets_of_spans_that_fit_together(review):
    disputes = map(review.dispute, range(25))
    weighed = [d for d in disputes if all(each.confidence is not None for each in d.candidates)]
    assert len(weighed) > 15
    for dispute in weighed:
        odds = {c.span: (c.confidence + 0.01) / (1.01 - c.confidence) for c in dispute.candidates}
        sets = (each for size in range(1, 6) for each in combinations(sorted(odds), size))
        fitting = [s for s in sets if not any(a.overlaps(b) for a, b in combinations(s, 2))]
        present, *others = (each.spans for each in dispute.answers)
        assert present == reaching(review.answer(dispute.passage.position), dispute.place)
        assert () in (present, others[-1])
        given = [reaching(row.spans, dispute.place) for row in dispute.passage.rows[1:]]
        weight = {s: prod(map(odds.get, s)) * e ** (len(s) + (s in given)) for s in fitting}
        likelihoods = [weight[each] for each in fitting if each != present]
        listed = [weight[each] for each in others if each]
        assert listed == pytest.approx(sorted(likelihoods, reverse=True)[:5])


def test_a_phrase_that_recurs_comes_early_but_only_once_in_ten():
    phrase = np.append(np.zeros(5, int), np.arange(1, 61))
    order, worth = ranking.rank(np.arange(65), phrase, np.full(65, 0.4), 65, seed=0)
    assert worth[0] > worth[-1] == pytest.approx(0.4) and phrase[order[0]] == 0
    assert (phrase[order[:50]] == 0).reshape(5, 10).sum(axis=1).tolist() == [1] * 5
    assert sorted(order) == list(range(65))


@pytest.mark.parametrize("wait", [True, False])
def test_it_learns_between_questions_and_leaves_the_earlier_ones_in_place(review, model, wait):
    before = places(review)
    for rank in range(1, 11):  # the first is skipped
        assert review.next_open(rank - 1, wait=wait) == rank and review.model is model
        answer_with_gold(review, rank)
    assert places(review) == before and review.model is model
    assert review.next_open(10, wait=wait) == 11 and (review.model is model) != wait
    deadline = time.monotonic() + 60
    while review.model is model and time.monotonic() < deadline:
        time.sleep(0.05)
        assert places(review) == before
        review.next_open(10, wait=False)
    after = places(review)
    assert after[:11] == before[:11] and after[11:20] != before[11:20]
    assert len({*map(tuple, after)}) == len(after) and review.queue["done"].sum() == 10
    taught = model.learn(review.corpus, checks=review.outcome.checks)
    assert (
        review.proposed.spans == taught.predict(review.corpus).spans != model.predict(SAMPLE).spans
    )


def test_it_says_what_was_mended_and_about_what_is_left(review):
    rank, mended = -1, []
    for _ in range(25):
        mended.append(answer_with_gold(review, rank := review.next_open(rank)))
    assert review.progress()[:2] == (20, sum(mended[-20:])) and sum(mended) > 5
    assert f"Your last 20 answers mended {sum(mended[-20:])} errors." in str(review.progress())
    review.undo()
    assert review.progress()[:2] == (20, sum(mended[-21:-1]))
    wrong = sum(len({*review.answer(at)} ^ {*each.gold.spans}) for at, each in enumerate(SAMPLE))
    assert wrong / 3 < review.progress().left < wrong * 3


@pytest.mark.parametrize("method", ["simple-vote", "majority"])
def test_the_errors_left_are_those_of_the_undecided_spans(method):
    answers = {"a": [(0, 5, "PER"), (10, 15, "PER")], "b": [(10, 15, "PER")], "c": [], "d": []}
    review = start(unit("u", TEXT, **answers), unit("v", f"{TEXT}!", **answers), method=method)
    mirel, ossin, *_ = Auto().fit(review.corpus).candidates(review.corpus)["confidence"]
    assert review.progress() == pytest.approx((0, 0, 2 * (mirel + 1 - ossin)))
    review.relabel(dispute := review.dispute(places(review).index([0, 10, 15])), OSSIN, "LOC")
    review.redraw(dispute, Span(10, 15, "LOC"), 10, 18)
    review.confirm(dispute)
    # One span was wrong, and one missing.
    assert review.progress() == pytest.approx((1, 2, 2 * mirel + 1 - ossin))
    Preview(review, PhraseRule("Mirel", None)).apply()
    review.refit()
    assert review.progress().left == pytest.approx(1 - ossin)


def test_a_method_that_is_sure_of_itself_does_not_say_that_nothing_is_left():
    review = start(*SAMPLE.without_gold(), method="hmm-crowd")
    wrong = sum(len({*review.answer(at)} ^ {*each.gold.spans}) for at, each in enumerate(SAMPLE))
    assert wrong / 3 < review.progress().left < wrong * 3


def test_an_open_review_follows_a_backup_that_takes_the_place_of_its_file(tmp_path):
    text = unit("u", TEXT, a=[(0, 5, "PER")], b=[])
    review, other = (start(text, path=tmp_path / name) for name in ("ours", "backup"))
    review.accept(review.dispute(0), OSSIN)
    other.accept(other.dispute(0), TARNBY)
    other.confirm(other.dispute(0), [])
    shutil.copy(tmp_path / "backup", tmp_path / "ours")
    assert review.final().spans == [(TARNBY,)] and review.next_open() is None
