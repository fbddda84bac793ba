from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlab
from crowdlab import Corpus, InputError, Judgment, Link, Span, Unit
from crowdlab.review import (
    EdgeRule,
    LabelRule,
    LinkReview,
    PhraseRule,
    Preview,
    Review,
    offers,
    recurring,
    recurring_labels,
)
from crowdlab.review.rules import marked


def parse(written):
    """Words, of which `New_York/LOC` is a span."""
    text, spans = "", []
    for word in written.split():
        words, _, label = word.replace("_", " ").partition("/")
        spans += [Span(len(text), len(text) + len(words), label)] if label else []
        text += f"{words} "
    return text.strip(), tuple(spans)


def reviewing(*rows, path=None, docs=None):
    """Two workers give each row's first answer, and a third its last."""
    units = []
    for number, row in enumerate(rows):
        answers = [parse(each) for each in row.split(" | ")]
        given = zip("abc", (answers[0], answers[0], answers[-1]), strict=True)
        units.append(Unit(f"u{number}", answers[0][0], tuple(Judgment(w, a[1]) for w, a in given)))
    if docs:
        units = [replace(unit, doc=doc) for unit, doc in zip(units, docs, strict=True)]
    corpus = Corpus(units, labels=["LOC", "MISC", "ORG"])
    return Review(corpus, crowdlab.SimpleVote().fit(corpus), path)


def final(review):
    return [marked(unit.text, answer.spans) for unit, answer in review.final()]


def dispute_of(review, unit_id):
    return review.dispute(review.queue.index[review.queue["id"] == unit_id][0])


ROWS = (
    "Irish/LOC beer | Irish/MISC beer",
    "Irish/LOC and Irish/LOC songs",
    "some Irish wool | some Irish/MISC wool",
    "the Irish_Sea/LOC",
    "Irishmen and IRISH/LOC cheese",
    "good Irish/MISC butter",
)


def test_a_rule_is_one_decision_that_survives_a_restart_and_goes_with_one_undo(tmp_path):
    review = reviewing(*ROWS, path=tmp_path / "decisions")
    before, preview = final(review), Preview(review, PhraseRule("Irish", "MISC"))
    assert list(preview.to_frame()["id"]) == ["u1", "u1", "u0", "u2"]  # the least supported first
    assert final(review) == before and not (tmp_path / "decisions").exists()
    assert preview.apply(skip=[1]) == 3

    again = reviewing(*ROWS, path=tmp_path / "decisions")
    assert final(again) == [
        "[Irish]MISC beer",
        "[Irish]MISC and [Irish]LOC songs",
        "some [Irish]MISC wool",
        "the [Irish Sea]LOC",
        "Irishmen and [IRISH]LOC cheese",
        "good [Irish]MISC butter",
    ]
    assert list(again.history()["action"]) == ["bulk"] and again.known() == {}
    again.undo()
    assert final(review) == before


def test_a_preview_is_applied_once_and_only_while_it_is_true():
    review = reviewing(*ROWS)
    first, second = (Preview(review, PhraseRule("Irish", label)) for label in ("MISC", None))
    first.apply()
    for stale in (first, second):
        with pytest.raises(InputError, match="Preview it again"):
            stale.apply()
    with pytest.raises(InputError, match="no place"):
        Preview(review, *first.rules).apply()
    assert len(review.history()) == 1


def test_a_rule_overrules_an_earlier_rule_but_no_single_decision():
    review = reviewing(*ROWS)
    review.confirm(dispute_of(review, "u0"))
    Preview(review, PhraseRule("Irish", "MISC")).apply()
    preview = Preview(review, PhraseRule("irish", None, match_case=False))
    assert (preview.apply(), preview.kept) == (5, 1)
    assert [each for each in final(review) if "[" in each] == [
        "[Irish]LOC beer",
        "the [Irish Sea]LOC",
    ]


def test_withdrawing_a_rule_says_that_the_places_confirmed_since_stay():
    review = reviewing(*ROWS)
    Preview(review, PhraseRule("Irish", "MISC")).apply()
    review.confirm(dispute_of(review, "u0"))
    assert review.describe_undo(1).endswith("they stay.")
    review.undo(1)
    assert final(review)[:2] == ["[Irish]MISC beer", "[Irish]LOC and [Irish]LOC songs"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (EdgeRule("the"), "The [Senate]ORG [the]ORG [Theatre]ORG Acme the [Hague]LOC Inc"),
        (
            EdgeRule("the", label="ORG"),
            "The [Senate]ORG [the]ORG [Theatre]ORG Acme [the Hague]LOC Inc",
        ),
        (
            EdgeRule("senate", "end"),
            "[The]ORG Senate [the]ORG [Theatre]ORG Acme [the Hague]LOC Inc",
        ),
        (
            EdgeRule("Inc", "end", include=True),
            "[The Senate]ORG [the]ORG [Theatre]ORG Acme [the Hague Inc]LOC",
        ),
        (
            EdgeRule("Acme", "start", include=True),
            "[The Senate]ORG [the]ORG [Theatre]ORG [Acme the Hague]LOC Inc",
        ),
    ],
    ids=str,
)
def test_an_edge_rule_moves_whole_words_and_empties_no_span(rule, expected):
    review = reviewing("The_Senate/ORG the/ORG Theatre/ORG Acme the_Hague/LOC Inc")
    Preview(review, rule).apply()
    assert final(review) == [expected]


def test_a_correction_is_offered_where_it_recurs_even_after_the_dispute_is_confirmed():
    review = reviewing(*ROWS)
    dispute = dispute_of(review, "u0")
    review.relabel(dispute, Span(0, 5, "LOC"), "ORG")
    review.relabel(dispute, Span(0, 5, "ORG"), "MISC")
    review.confirm(dispute)
    (offer,) = offers(review)
    assert offer.subject == "[Irish]LOC becomes [Irish]MISC"
    assert sorted(offer.to_frame()["id"]) == ["u1", "u1", "u2", "u4"]
    offer.apply()
    assert offers(review) == []


def test_a_missed_span_is_offered_only_in_the_same_spelling():
    review = reviewing("US troops | US/LOC troops", "tell us", "the US army")
    review.take(dispute_of(review, "u0"), "c")
    assert [list(each.to_frame()["id"]) for each in offers(review)] == [["u2"]]


def test_a_moved_edge_is_offered_for_other_spans_too():
    rows = "the_Senate/ORG | the Senate/ORG", "the_Senate/ORG sat", "The_Lords/ORG", "the_Alps/LOC"
    review = reviewing(*rows)
    review.take(dispute_of(review, "u0"), "c")
    both = offers(review)
    assert [len(each) for each in both] == [2, 1]
    assert Preview(review, *(each.rules[0] for each in both)).apply() == 2
    assert final(review)[1:] == ["the [Senate]ORG sat", "The [Lords]ORG", "[the Alps]LOC"]


def test_recurring_phrases_are_counted_until_they_are_settled():
    review = reviewing(*ROWS, "Rome/LOC", "Rome/LOC", "Oslo/LOC | Oslo")
    table = recurring(review)
    assert table[["places", "answer"]].to_dict("index") == {
        "Irish": {"places": 5, "answer": "LOC 3, (no span) 1, MISC 1"}
    }
    Preview(review, PhraseRule("Irish", "MISC")).apply()
    assert recurring(review).empty


TEAMS = (
    "Leeds/LOC 2 York/LOC 1 | Leeds/ORG 2 York/ORG 1",
    "Hull/LOC won in Kent/LOC | Hull/ORG won in Kent/LOC",
    "Bath_City/LOC lost | Bath/ORG City lost",
    "rain in Bath/LOC | rain in Bath/ORG",
)


def test_a_label_rule_follows_the_workers_who_gave_that_label_within_its_document():
    review = reviewing(*TEAMS, docs="sssw")
    assert len(Preview(review, LabelRule("LOC", "ORG"))) == 4
    (listed,) = recurring_labels(review).itertuples(index=False)
    assert listed == (LabelRule("LOC", "ORG", "s"), 3, pytest.approx(3 * 1 / 3))
    Preview(review, listed.rule).apply()
    assert final(review) == [
        "[Leeds]ORG 2 [York]ORG 1",
        "[Hull]ORG won in [Kent]LOC",
        "[Bath City]LOC lost",
        "rain in [Bath]LOC",
    ]
    assert recurring_labels(review).empty


@pytest.mark.parametrize(("docs", "ids"), [("sssw", ["u0", "u0"]), (None, ["u0", "u0", "u3"])])
def test_a_new_label_is_offered_for_other_words_too(docs, ids):
    review = reviewing(*TEAMS, docs=docs)
    review.take(dispute_of(review, "u1"), "c")
    assert [list(each.to_frame()["id"]) for each in offers(review)] == [ids]


def test_a_worker_who_gives_both_labels_does_not_dispute_either():
    city, team = Span(0, 4, "LOC"), Span(0, 4, "ORG")
    given = (Judgment("a", (city,)), Judgment("b", (city,)), Judgment("c", (city, team)))
    corpus = Corpus([Unit("1", "Bath", given)])
    review = Review(corpus, crowdlab.SimpleVote().fit(corpus))
    assert not Preview(review, LabelRule("LOC", "ORG")).changes


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (PhraseRule(" ", "LOC"), "no words"),
        (PhraseRule("Irish", "misc"), "Choose one of: LOC"),
        (LabelRule("LOC", "misc"), "Choose one of: LOC"),
        (LabelRule("LOC", "MISC", "d9"), "No text has the doc 'd9'"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        Preview(reviewing(*ROWS), rule)


WORDS = st.sampled_from(["x", "x/LOC", "x/ORG", "y", "y/LOC", "x_y/ORG", "xy", "x+/LOC"])


@given(st.lists(st.lists(WORDS, min_size=1, max_size=5), min_size=1, max_size=4), st.booleans())
def test_a_phrase_rule_agrees_with_rewriting_each_word(rows, remove):
    rows = [[*words, "z/LOC"] for words in rows]
    review = reviewing(*map(" ".join, rows))
    preview = Preview(review, PhraseRule("x", None if remove else "MISC"))
    if len(preview):
        preview.apply()
    new = "x" if remove else "x/MISC"
    rewritten = (" ".join(new if w.split("/")[0] == "x" else w for w in row) for row in rows)
    assert list(review.final().spans) == [parse(row)[1] for row in rewritten]


def test_links_are_decided_a_unit_at_a_time_and_undone_at_once(tmp_path):
    text, spans = parse("Ana/PER met Bo/PER in Rome/LOC")
    ana, bo, rome = spans
    drawn = {"a": [(0, 2), (1, 2)], "b": [(0, 2)], "c": [(0, 2)]}
    judgments = [Judgment(w, spans, tuple(Link("in", *e) for e in own)) for w, own in drawn.items()]
    corpus = Corpus([Unit("agreed", text, tuple(judgments[1:])), Unit("u", text, tuple(judgments))])

    def opened():
        return Review(corpus, crowdlab.SimpleVote().fit(corpus), tmp_path / "decisions")

    def links():
        return {tuple(each) for each in list(opened().final())[1][1].linked()}

    desk = LinkReview(opened())
    assert desk.queue()[["id", "done"]].to_numpy().tolist() == [["u", False]]
    assert desk.candidates(1) == [
        (("in", ana, rome), ("a", "b", "c"), True),
        (("in", bo, rome), ("a",), False),
    ]
    with pytest.raises(InputError, match="two different spans of the answer"):
        desk.decide(1, [("in", ana, Span(4, 7, "LOC"))])
    desk.decide(1, [("in", bo, rome), ("met", ana, bo)])
    assert links() == {("in", bo, rome), ("met", ana, bo)} and desk.queue()["done"].all()

    Preview(desk.review, PhraseRule("Rome", "LOC")).apply()
    assert links() == {("in", bo, rome), ("met", ana, bo)}
    desk.review.undo(1)
    assert links() == {("in", ana, rome)} and not desk.queue()["done"].any()


def test_a_link_stays_ticked_when_a_rule_relabels_its_end():
    text, spans = parse("Ana/PER in Rome/ORG")
    judgments = tuple(Judgment(worker, spans, (Link("in", 0, 1),)) for worker in "abc")
    corpus = Corpus([Unit("u", text, judgments)], labels=["LOC", "ORG", "PER"])
    review = Review(corpus, crowdlab.aggregator("majority").fit(corpus))
    Preview(review, PhraseRule("Rome", "LOC")).apply()
    link = ("in", spans[0], Span(7, 11, "LOC"))
    assert LinkReview(review).candidates(0) == [(link, ("a", "b", "c"), True)]
    assert [list(answer.linked()) for _, answer in review.final()] == [[link]]
