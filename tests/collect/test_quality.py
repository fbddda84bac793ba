from itertools import product

import pytest

from crowdlab import Corpus, InputError, Judgment, Span, Unit
from crowdlab.collect import Rules, replay
from crowdlab.collect.quality import Stage, same_spans


def stages(results, rules=None):
    rules = rules or Rules(training=0)
    standing, seen = rules.enter(), []
    for result in results:
        standing = rules.after_check(standing, result == "+")
        seen.append(standing.stage[0])
    return "".join(seen)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ("+-", "tt"),  # exactly 50% is trusted
        ("-+", "wt"),
        ("--+", "wwb"),  # a right answer that leaves trust below 50% is no recovery
        ("+---", "ttww"),
        ("+----+", "ttwwbb"),
        ("+--+---", "ttwtwwb"),  # a second warning gives two new chances
        ("++---+", "ttttwt"),
    ],
)
def test_warning_and_block(results, expected):
    assert stages(results) == expected


def test_a_block_is_three_checks_in_a_row_below_half():
    for results in product("+-", repeat=9):
        low = "".join("L" if 2 * results[:n].count("+") < n else "." for n in range(1, 10))
        blocked_at = low.find("LLL") + 2 if "LLL" in low else -1
        assert stages(results).find("b") == blocked_at


def test_min_checks_delays_the_warning():
    assert stages("-----", Rules(training=0, min_checks=3)) == "ttwwb"


def test_entry_by_country_quiz_and_training():
    rules = Rules(countries="us, gb")
    assert rules.enter("FR", quiz=True).stage == rules.enter(None).stage == Stage.REFUSED
    standing = rules.enter(" Gb", quiz=True)
    assert rules.after_check(standing, True) == rules.after_training(standing, True) == standing
    standing = rules.after_quiz(standing, False)
    assert standing.stage == Stage.QUIZ
    assert rules.after_quiz(standing, False).stage == Stage.FAILED
    standing = rules.after_quiz(standing, True)
    for right in (True, False, True, False, True):
        standing = rules.after_training(standing, right)
        assert standing.stage == Stage.TRAINING
    assert rules.after_training(standing, False, pool=6).stage == Stage.FAILED
    standing = rules.after_training(standing, True, pool=6)
    assert (standing.stage, standing.trust) == (Stage.TRUSTED, None)


def test_an_exact_match_ignores_only_white_space():
    text, whole = "oral steroids ", Span(0, 13, "T")
    assert same_spans(text, [whole], [Span(0, 14, "T")])
    assert same_spans(text, [whole], [Span(0, 13, "T", ((0, 4), (5, 13)))])
    assert not same_spans(text, [whole], [Span(0, 12, "T")])
    assert not same_spans(text, [whole], [Span(0, 13, "N")])
    assert not same_spans(text, [whole], [whole, Span(0, 4, "T")])


def test_replay_drops_all_of_a_blocked_workers_judgments():
    mark = (Span(0, 1, "X"),)
    answers = {"good": "+++-+", "bad": "+---+", "shaky": "++--+"}
    corpus = Corpus(
        Unit(f"u{n}", "a", tuple(Judgment(w, mark * (r[n] == "+")) for w, r in answers.items()))
        for n in range(5)
    )
    gold = dict.fromkeys(["u1", "u2", "u3"], mark)
    result = replay(corpus, gold)
    assert result.workers.stage.to_dict() == {
        "bad": "blocked",
        "good": "trusted",
        "shaky": "warned",
    }
    for unit in result.corpus:
        assert {j.worker: j.trust for j in unit.judgments} == {"good": 2 / 3, "shaky": 1 / 3}

    trained = replay(corpus, gold, Rules(training=2, countries=["US"]), {"good": "US"})
    assert [unit.id for unit in trained.corpus if unit.judgments] == ["u3", "u4"]
    assert trained.corpus.workers == ("good",)
    with pytest.raises(InputError, match="needs gold"):
        replay(corpus, {})
