import pytest
from hypothesis import given
from tiny import any_answer, spans, unit

from crowdlab import Consensus, Corpus, InputError, Span
from crowdlab.metrics import changes, find_errors
from crowdlab.metrics.passages import Passages


@pytest.mark.parametrize(
    ("answer", "right", "expected"),
    [
        ([(0, 4, "A")], [(0, 4, "A")], []),
        ([], [(0, 4, "A")], [("missed", 0, 4)]),
        ([(0, 4, "A")], [(4, 8, "A")], [("spurious", 0, 4), ("missed", 4, 8)]),
        ([(0, 4, "B")], [(0, 4, "A")], [("wrong label", 0, 4)]),
        ([(0, 6, "B")], [(0, 4, "A")], [("wrong label", 0, 6)]),
        ([(2, 6, "A")], [(0, 4, "A")], [("boundary", 0, 6)]),
        ([(0, 3, "A"), (4, 8, "A")], [(0, 8, "A")], [("split", 0, 8)]),
        ([(0, 8, "A")], [(0, 3, "A"), (4, 8, "B")], [("merged", 0, 8)]),
        ([(0, 8, "A")], [(0, 8, "A"), (4, 8, "B")], [("missed", 4, 8)]),
        ([(3, 5, "A")], [(0, 8, "A", ((0, 2), (6, 8)))], [("missed", 0, 8), ("spurious", 3, 5)]),
    ],
)
def test_each_kind(answer, right, expected):
    errors = find_errors([spans(*answer)], [spans(*right)])
    assert list(zip(errors["kind"], errors["start"], errors["end"], strict=True)) == expected


@given(any_answer, any_answer)
def test_errors_ignore_order_and_mirror_each_other(answer, right):
    errors = find_errors([answer], [right])
    assert errors.equals(find_errors([answer[::-1]], [right[::-1]]))
    mirror = {"missed": "spurious", "spurious": "missed", "split": "merged", "merged": "split"}
    mirrored = find_errors([right], [answer])["kind"].replace(mirror)
    assert sorted(errors["kind"]) == sorted(mirrored)
    assert errors.empty == (set(answer) == set(right))


def test_spans_of_different_units_never_match():
    errors = find_errors([spans((0, 4, "A")), ()], [(), spans((0, 4, "A"))])
    assert errors[["answer", "kind"]].to_numpy().tolist() == [[0, "spurious"], [1, "missed"]]


def test_changes_name_the_text_and_both_labels():
    corpus = Corpus([unit("quiet", "Rain"), unit("u", "Mirel met Ossin")])
    before = Consensus(corpus, [(), (Span(0, 5, "LOC"),)])
    after = Consensus(corpus, [(), spans((0, 5, "PER"), (10, 15, "PER"))])
    assert changes(before, after).fillna("").to_numpy().tolist() == [
        ["u", 1, "relabelled", 0, 5, "Mirel", "LOC", "PER"],
        ["u", 1, "added", 10, 15, "Ossin", "", "PER"],
    ]
    assert changes(before, before).empty
    with pytest.raises(InputError, match="different texts"):
        changes(before, Consensus(corpus[:1], [()]))


def test_only_long_units_are_cut_into_sentences():
    long = "Mirel ran. " * 50
    passages = Passages(
        Corpus([unit("a", "Mirel ran. Ossin sat."), unit("b", ""), unit("c", long)])
    )
    assert passages.position.tolist() == [0, 1] + [2] * 50
    assert "".join(map(long.__getitem__, map(slice, passages.start[2:], passages.end[2:]))) == long
    assert passages.touched([2], [6], [16])[1].tolist() == [2, 3]
