from dataclasses import replace
from math import isnan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2
from tiny import any_answer, spans, unit

from crowdlab import Consensus, Corpus, InputError, Judgment, Link, Span, Unit
from crowdlab.core.tags import TagSet
from crowdlab.metrics import (
    evaluate,
    evaluate_links,
    evaluate_tags,
    intervals,
    paired_bootstrap,
    span_bootstrap,
)
from crowdlab.metrics.bootstrap import wilson

TAGSET = TagSet(["LOC", "PER"])
tag = st.sampled_from(TAGSET.names)
tagged = st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=5)


def score(text, predicted, gold, match):
    corpus = Corpus([Unit("u", text, gold=Judgment("gold", gold))])
    return evaluate(Consensus(corpus, [predicted]), match=match)


def hits(right, doc=lambda i: None):
    """Scores for units of one span each, which is found exactly where `right` says so."""
    corpus = Corpus(unit(str(i), "ab", [(0, 1, "A")], doc(i)) for i in range(len(right)))
    return evaluate(Consensus(corpus, [spans((0, 1 if each else 2, "A")) for each in right]))


@given(tagged, st.booleans())
def test_tag_scores_equal_seqeval(sentences, strict):
    predicted, gold = ([[pair[side] for pair in each] for each in sentences] for side in (0, 1))
    options = {"mode": "strict", "scheme": IOB2} if strict else {}
    scorers = (seqeval.precision_score, seqeval.recall_score, seqeval.f1_score)
    expected = [scorer(gold, predicted, zero_division=0, **options) for scorer in scorers]
    found = evaluate_tags(predicted, gold, strict=strict).to_dict()
    assert np.nan_to_num(list(found.values())) == pytest.approx(expected)


def test_span_scores_by_label_equal_seqeval():
    numbers = np.random.default_rng(0).integers(len(TAGSET), size=(2, 200, 4))
    tokens = np.array([[0, 1], [2, 3], [4, 5], [6, 7]])
    predicted, gold = ([tuple(TAGSET.decode(row, tokens)) for row in side] for side in numbers)
    corpus = Corpus(Unit(str(i), "a b c d", gold=Judgment("gold", g)) for i, g in enumerate(gold))
    scores = evaluate(Consensus(corpus, predicted))
    names = np.array(TAGSET.names)[numbers].tolist()
    report = seqeval.classification_report(names[1], names[0], output_dict=True)
    assert scores.f1 == pytest.approx(report["micro avg"]["f1-score"])
    for label in TAGSET.labels:
        found = scores.by_label().loc[label, ["precision", "recall", "f1", "gold"]]
        assert found.tolist() == pytest.approx(list(report[label].values()))


def test_an_entity_that_starts_with_i_is_scored_in_a_stated_mode():
    predicted, gold = [["I-ORG", "I-ORG"]], [["B-ORG", "I-ORG"]]
    strict, lenient = evaluate_tags(predicted, gold, strict=True), evaluate_tags(predicted, gold)
    assert (strict.f1, lenient.f1) == (0, 1)
    assert "strict" in repr(strict) and "lenient" in repr(lenient)


@pytest.mark.parametrize("predicted", [["O", "O"], ["S-PER"], ["PER"], ["B"]])
def test_tags_that_are_not_bio_are_refused(predicted):
    with pytest.raises(InputError):
        evaluate_tags([predicted], [["O"]])


@given(any_answer, any_answer)
def test_overlap_equals_brute_force(predicted, gold):
    def found(ours, theirs):
        return [any(s.label == o.label and s.overlaps(o) for o in theirs) for s in set(ours)]

    scores = score("x" * 12, predicted, gold, "overlap")
    assert sorted(scores.predicted.credit) == sorted(found(predicted, gold))
    assert sorted(scores.gold.credit) == sorted(found(gold, predicted))


def test_relaxed_credit_is_a_share_of_words_and_a_full_stop_cuts_a_span():
    text = "Ten men, 2.5 kg each. Two women came"
    scores = score(text, spans((0, 31, "P")), spans((4, 15, "P"), (26, 36, "P")), "relaxed")
    assert scores.predicted.credit.tolist() == [3 / 6, 1 / 2]
    assert scores.gold.credit.tolist() == [1, 1 / 2]


def test_relaxed_credit_needs_the_label_and_counts_chinese_by_character():
    scores = score("今天天气很好", spans((0, 4, "A"), (4, 6, "B")), spans((1, 6, "A")), "relaxed")
    assert (scores.predicted.credit.tolist(), scores.recall) == ([3 / 4, 0], 3 / 5)


@pytest.mark.parametrize("match", ["exact", "overlap", "relaxed"])
def test_a_share_of_nothing_is_undefined(match):
    silent = score("Mirel", (), spans((0, 5, "PER")), match)
    assert isnan(silent.precision) and (silent.recall, silent.f1) == (0, 0)
    assert isnan(score("", (), (), match).f1)


def test_only_units_with_gold_in_the_split_are_scored():
    units = [unit(name, "ab", [(0, 1, "A")]) for name in ("val", "test")]
    corpus = Corpus([*(replace(each, meta={"split": each.id}) for each in units), unit("x", "ab")])
    consensus = Consensus(corpus, [spans((0, 1, "A")), (), spans((0, 2, "A"))])
    assert evaluate(consensus).to_dict() == {"precision": 1, "recall": 0.5, "f1": 2 / 3}
    assert evaluate(consensus, split="val").f1 == 1
    assert evaluate(consensus, {"x": [Span(0, 2, "A")]}).f1 == 1
    with pytest.raises(InputError, match="no gold in the split 'dev'"):
        evaluate(consensus, split="dev")


def test_links_match_by_their_spans_and_direction():
    ends = spans((0, 1, "A"), (2, 3, "B"))
    corpus = Corpus([Unit("u", "a b", gold=Judgment("gold", ends, (Link("r", 0, 1),)))])
    scores = evaluate_links(Consensus(corpus, [ends[::-1]], [(Link("r", 1, 0), Link("r", 0, 1))]))
    assert (scores.precision, scores.recall) == (0.5, 1)


def test_bootstraps_of_independent_spans_agree_with_the_binomial():
    scores = hits([i < 300 for i in range(400)])
    error = (0.75 * 0.25 / 400) ** 0.5
    expected = [0.75, 0.75 - 1.96 * error, 0.75 + 1.96 * error]
    assert intervals(scores).loc["f1"].tolist() == pytest.approx(expected, abs=0.006)
    found = span_bootstrap(scores, resamples=1000).loc["recall"]
    assert found.tolist() == pytest.approx([0.75, error], abs=0.002)


def test_errors_that_go_together_in_documents_widen_the_interval():
    right = [i < 300 for i in range(400)]
    apart, together = intervals(hits(right)), intervals(hits(right, lambda i: str(i // 25)))
    assert np.ptp(together.loc["f1"].to_numpy()) > 3 * np.ptp(apart.loc["f1"].to_numpy())
    assert intervals(hits(right, lambda i: "only")).equals(apart)


def test_pairing_detects_a_small_steady_gain_and_no_other():
    worse, better = (hits([i < count for i in range(400)]) for count in (300, 310))
    assert intervals(worse).at["f1", "high"] > better.f1
    gain = paired_bootstrap(better, worse)
    assert 0 < gain.low < gain.f1 < gain.high and gain.p_value < 0.01
    assert paired_bootstrap(hits([i >= 90 for i in range(400)]), worse).p_value > 0.3
    assert paired_bootstrap(worse, worse) == (0, 0, 0, 1)
    with pytest.raises(InputError, match="same texts"):
        paired_bootstrap(worse, hits([True]))


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (7, 20), (40, 40)])
def test_wilson_equals_scipy(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson(successes, trials) == pytest.approx(tuple(expected), abs=1e-4)
