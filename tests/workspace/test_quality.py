"""What decisions teach, and the estimate that only a random sample can give."""

import json
from dataclasses import replace

import pytest
from tiny import unit

import crowdlab
from crowdlab import Corpus, Span
from crowdlab.cli import main
from crowdlab.core.records import Check
from crowdlab.metrics import changes, evaluate
from crowdlab.review import PhraseRule, Preview, Review
from crowdlab.workspace import Workspace

SAMPLE = crowdlab.read("sample")
TEXT = "Mirel met Ossin in Tarnby"
MIREL, OSSIN, TARNBY = Span(0, 5, "PER"), Span(10, 15, "PER"), Span(19, 25, "LOC")


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crowdlab.write(SAMPLE.without_gold(), "export.jsonl")
    return Workspace("work").choose("export.jsonl")


def answer_with_gold(review, ranks):
    for dispute in map(review.dispute, ranks):
        review.confirm(dispute, SAMPLE.gold[dispute.passage.unit.id])


def split_crowd():
    answers = {"a": [(0, 5, "PER"), (10, 15, "PER")], "b": [(0, 5, "PER"), (19, 25, "LOC")]}
    corpus = Corpus(unit(str(n), f"{TEXT} {n}", **answers) for n in range(30))
    return Review(corpus, crowdlab.Auto().fit(corpus))


def correct_eight(review):
    for rank in review.queue.query("position < 8").drop_duplicates("position").index:
        review.reject(review.dispute(rank), TARNBY)
        review.accept(review.dispute(rank), OSSIN)


def test_decisions_on_single_spans_teach_just_those_and_correct_other_units():
    review = split_crowd()
    assert review.final().spans[-1] == (MIREL, OSSIN, TARNBY)
    correct_eight(review)
    assert review.known() == {}
    assert review.outcome.checks[:2] == [Check("0", 10, 15, (OSSIN,)), Check("0", 19, 25, ())]
    assert review.final().spans[-1] == (MIREL, OSSIN)


@pytest.mark.parametrize("places", [1, 20])
def test_a_bulk_decision_teaches_nothing(places):
    review = split_crowd()
    before = review.final().spans[-1]
    preview = Preview(review, PhraseRule("Tarnby", None))
    preview.apply(skip=range(places, len(preview)))
    after = review.final().spans[-1]
    assert [(s, s.confidence) for s in after] == [(s, s.confidence) for s in before]


def test_a_rule_changes_just_what_its_preview_shows_while_the_proposals_lag_behind():
    review = split_crowd()
    correct_eight(review)
    before, preview = review.final(), Preview(review, PhraseRule("Tarnby", "LOC"))
    assert preview.apply() == 22
    assert set(changes(before, review.final())["id"]) == set(preview.to_frame()["id"])


def unanimous(use_gold=False):
    """A crowd that is always right. With `use_gold`, a random sample has gold."""
    right = [(0, 5, "PER"), (10, 15, "PER"), (19, 25, "LOC")]
    texts = (f"Mirel met Ossin in {'Velkam' if n % 2 else 'Tarnby'} {n}" for n in range(300))
    corpus = Corpus(unit(str(n), text, right, a=right, b=right) for n, text in enumerate(texts))
    gold, drawn = corpus.gold, crowdlab.audit(corpus).positions if use_gold else ()
    corpus = Corpus(each if each.id in drawn else replace(each, gold=None) for each in corpus)
    return corpus, gold


@pytest.mark.parametrize("label", [None, "PER"])
@pytest.mark.parametrize("sample", ["gold", "checked before", "checked after"])
def test_the_estimate_includes_what_a_bad_rule_does(tmp_path, sample, label):
    corpus, gold = unanimous(use_gold=sample == "gold")
    model = crowdlab.Auto().fit(corpus)

    def opened():
        return Review(corpus, model, tmp_path / "decisions", use_gold=sample == "gold")

    def check(review):
        review.check_sample()
        for dispute in map(review.dispute, review.queue.index):
            review.confirm(dispute, gold[dispute.passage.unit.id])

    if sample == "checked before":
        check(opened())
    Preview(opened(), PhraseRule("Tarnby", label)).apply()
    if sample == "checked after":
        check(opened())
    review = opened()
    unchecked = {key: spans for key, spans in gold.items() if key not in review.outcome.right}
    truth, found = evaluate(review.final(), unchecked).f1, review.estimate().f1
    assert truth < 0.92 and found.value == pytest.approx(truth, abs=0.01)
    review.undo(review.history().query("action == 'bulk'").index[0])
    assert review.estimate().f1.value > 0.99


def test_the_sample_shows_that_a_good_rule_is_good():
    corpus, gold = unanimous()
    review = Review(corpus, crowdlab.Auto().fit(corpus))
    Preview(review, PhraseRule("Mirel", None)).apply()
    review.check_sample()
    for dispute in map(review.dispute, review.queue.index):
        review.confirm(dispute, gold[dispute.passage.unit.id][1:])
    assert review.estimate().f1.value > 0.99

    # A rule that an earlier version stored says nothing about the places that were checked.
    review.check_disputes()
    review.decide("bulk", "Ossin", [review.edit(at, [OSSIN], []) for at in (0, 1)])
    assert review.estimate() is None


def test_the_sample_is_the_audit_s_and_gives_the_same_estimate_everywhere(work, tmp_path, capsys):
    review, drawn = work.review(), crowdlab.audit(work.corpus, consensus=work.consensus)
    review.check_sample()
    assert review.queue["id"].tolist() == [each.id for each in drawn]
    answer_with_gold(review, review.queue.index)
    right = {each.id: SAMPLE.gold[each.id] for each in drawn}
    expected = crowdlab.estimate(crowdlab.Auto().fit(work.corpus), work.corpus, right)
    assert expected and review.estimate() == Workspace("work").estimate() == expected

    assert main(["aggregate", "--workspace", "work", "-o", "out.jsonl", "--summary", "s.json"]) == 0
    assert json.loads((tmp_path / "s.json").read_text())["estimate"] == expected.to_dict()
    assert str(expected) in capsys.readouterr().err
    assert str(expected) in (tmp_path / "out.jsonl.about.txt").read_text("utf-8")
    assert f"| F1 | {expected.f1.value:.1%} |" in work.release("release").card
    review.check_sample(100 + expected.spans)
    assert review.queue["done"].sum() == len(drawn) < len(review.queue)


def test_disputes_are_no_sample_and_the_draw_passes_over_them(work, tmp_path, capsys):
    review = work.review()
    answer_with_gold(review, range(30))
    assert main(["aggregate", "--workspace", "work", "-o", "out.jsonl", "--summary", "s.json"]) == 0
    assert json.loads((tmp_path / "s.json").read_text())["estimate"] is None
    assert "check a random sample" in capsys.readouterr().err
    review.check_sample()
    assert not set(review.queue["id"]) & set(work.known)


def test_the_estimate_stops_at_a_unit_that_was_skipped(work):
    review = work.review()
    review.check_sample()
    answer_with_gold(review, [0, 1, 2, 3, 5, 6])
    assert work.estimate().units == 4
    answer_with_gold(review, [4])
    assert work.estimate().units == 7
    review.undo(min(review.history().index))
    assert work.estimate() is None


def test_gold_measures_a_project_only_once_it_is_used(work, tmp_path):
    drawn = crowdlab.audit(SAMPLE)
    crowdlab.write(crowdlab.Consensus(drawn, [*drawn.gold.values()]), "checked.jsonl")
    work.choose(options={"gold": "checked.jsonl"})
    assert work.estimate() is None
    model = crowdlab.Auto().fit(work.corpus, known=drawn.gold)
    assert work.use_gold().estimate() == crowdlab.estimate(model, work.corpus, drawn.gold)
    assert work.consensus.spans == model.predict(work.corpus, known=drawn.gold).spans
    assert not set(work.review().queue["id"]) & set(drawn.gold)

    command = ["report", "export.jsonl", "--gold", "checked.jsonl", "--use-gold", "-o", "r.html"]
    assert main(command) == 0
    report = (tmp_path / "r.html").read_text("utf-8")
    assert f"<span>{100 * work.estimate().f1.value:.1f}<small>" in report


def test_trust_vote_takes_the_gold_or_the_checked_units(work):
    expected = crowdlab.aggregator("trust-vote").fit(SAMPLE, known=SAMPLE.gold).predict(SAMPLE)
    assert Workspace("other").choose(method="trust-vote").consensus.spans == expected.spans
    (review := work.review()).check_sample()
    answer_with_gold(review, range(5))
    known = work.snapshot().outcome.known
    checked = crowdlab.aggregator("trust-vote").fit(work.corpus, known=known)
    assert work.choose(method="trust-vote").model.weights_ == checked.weights_


def test_a_threshold_belongs_to_the_project_s_method(work):
    usual, vote = work.consensus.spans, work.fit("majority").consensus.spans
    strict = work.model.predict(work.corpus, threshold=0.9).spans
    assert work.set_threshold(0.9).consensus.spans == strict != usual
    assert "threshold: 0.9" in Workspace("work").describe()
    assert work.fit("majority").consensus.spans == vote
    assert work.choose(method="majority").consensus.spans == vote


def test_new_texts_join_the_draw_and_what_was_checked_still_counts(work):
    crowdlab.write(SAMPLE[:75].without_gold(), "earlier.jsonl")
    review = work.choose("earlier.jsonl").review()
    review.check_sample()
    answer_with_gold(review, range(8))
    checked = work.snapshot().outcome.sample
    assert work.estimate().units == len(checked) == 8

    review = work.choose("export.jsonl").review()
    assert work.snapshot().outcome.sample == checked and work.estimate().units == 8
    review.check_sample()
    first_open = review.next_open()
    assert SAMPLE.positions[review.queue.at[first_open, "id"]] >= 75
    answer_with_gold(review, [first_open])
    assert work.estimate().units == 9


def test_a_bulk_rule_never_changes_gold_that_is_used(work):
    gold = work.choose("sample").corpus.gold
    span = next(spans[0] for spans in gold.values() if spans)
    text = next(unit.text for unit in SAMPLE if unit.gold.spans)
    rule = PhraseRule(span.covered(text), None)
    assert Preview(work.review(), rule).apply()
    assert [*map(set, work.use_gold().consensus.spans)] == [*map(set, gold.values())]
    assert not len(Preview(work.review(), rule))
