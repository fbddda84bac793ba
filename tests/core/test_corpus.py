from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import any_answer, spans, unit

import crowdlab
from crowdlab import Corpus, InputError, Judgment, Link, Span, Unit
from crowdlab.core.tags import TagSet
from crowdlab.core.text import Tokens, tokenize


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ([unit("u", "abc", a=[(1, 4, "X")])], "text 'u', worker 'a': the span 1-4 does not fit"),
        ([unit("u", "abc", gold=[(2, 2, "X")])], "worker 'gold'"),
        ([unit("u", "abc", a=[(0, 3, "")])], "no label"),
        ([unit("u", "abc", a=[(0, 3, "X", ((0, 2), (1, 3)))])], "without overlap"),
        ([unit("u", "abc"), unit("u", "def")], "two texts have the id 'u'"),
        ([Unit("u", "abc", (Judgment("a"), Judgment("a")))], "answers twice"),
        ([Unit("u", "abc", (Judgment("a", (), (Link("L", 0, 1),)),))], "a link joins"),
        ([Unit("u", "abc", tokens=np.array([[0, 2], [1, 3]]))], "tokens must be"),
        ([Unit("u", "abc", tokens=np.array([[0, 4]]))], "tokens must be"),
    ],
)
def test_invalid_units_are_refused(units, message):
    with pytest.raises(InputError, match=message):
        Corpus(units)


def test_a_label_that_only_gold_uses_is_hidden_from_methods():
    assert Corpus([unit("u", "abc", gold=[(0, 3, "G")], a=[(0, 3, "X")])]).labels == ("X",)


def test_a_frame_keeps_marked_nothing_apart_from_did_not_look():
    corpus = Corpus([unit("u", "a b", a=[(0, 1, "X")], b=[]), unit("v", "c d", b=[(2, 3, "X")])])
    assert list(crowdlab.read(corpus.to_frame())) == list(corpus)


def test_excluding_a_worker_keeps_the_units_and_labels():
    corpus = Corpus([unit("u", "a b", a=[(0, 1, "X")], b=[]), unit("v", "c", a=[])])
    rest = corpus.without_workers(["a"])
    assert (len(rest), rest.workers, rest.labels) == (2, ("b",), ("X",))


@pytest.mark.parametrize(
    ("marked", "tags", "losses"),
    [
        ([(0, 5, "A"), (6, 8, "A")], "B-A I-A B-A O", {}),
        ([(1, 4, "A")], "B-A I-A O O", {"inside a token": 1}),
        ([(0, 5, "A"), (3, 8, "A")], "B-A I-A I-A O", {"overlapping": 1}),
        ([(0, 2, "A"), (0, 8, "B"), (9, 11, "A")], "B-B I-B I-B B-A", {"overlapping": 1}),
        ([(0, 11, "B", ((0, 2), (9, 11)))], "B-B O O B-B", {"discontinuous": 1}),
        ([(2, 3, "A")], "O O O O", {"on no token": 1}),
    ],
)
def test_what_bio_cannot_hold_is_settled_and_counted(marked, tags, losses):
    tagset, tokens = TagSet("AB"), tokenize("aa bb cc dd")
    assert [tagset.names[tag] for tag in tagset.encode(spans(*marked), tokens)] == tags.split()
    assert tagset.project([spans(*marked)], [0], Tokens.join([tokens])).losses == losses


@given(any_answer)
def test_tags_are_valid_whatever_the_order_and_survive_a_round_trip(answer):
    tagset, tokens = TagSet("AB"), tokenize("a bc d ef gh")
    tags = tagset.encode(answer, tokens)
    assert tagset.allowed[[0, *tags[:-1]], tags].all()
    assert tagset.encode(answer[::-1], tokens).tolist() == tags.tolist()
    assert tagset.encode(tagset.decode(tags, tokens), tokens).tolist() == tags.tolist()


def test_spans_compare_without_their_confidence():
    assert {Span(0, 1, "X", confidence=0.2)} == {Span(0, 1, "X", meta={"by": "a"})}


TEXT = "ab cd ef ghi"


def flat_rows(corpus):
    flat, spans = corpus.flat, corpus.flat.spans
    judgments = [(u, flat.workers[w]) for u, w in zip(flat.unit, flat.worker, strict=True)]
    columns = zip(spans.owner, spans.start, spans.end, spans.label, strict=True)
    return judgments, [(*judgments[j], a, b, spans.labels[k]) for j, a, b, k in columns]


@given(st.lists(st.dictionaries(st.sampled_from("abc"), any_answer), min_size=3, max_size=5))
def test_every_part_of_a_corpus_has_the_arrays_of_its_own_records(answers):
    judgments = [tuple(Judgment(*pair) for pair in each.items()) for each in answers]
    corpus = Corpus([Unit(str(n), TEXT, each) for n, each in enumerate(judgments)], workers="a")
    assert len(corpus.tokens.bounds) == len(corpus) + 1
    rest = corpus.without_workers("a")
    for part in (corpus, rest, corpus[1:], rest.select([-1, 0]), corpus.select([])):
        judged = [(n, each) for n, one in enumerate(part) for each in one.judgments]
        marked = [(n, each.worker, span) for n, each in judged for span in each.spans]
        assert flat_rows(part) == (
            [(n, each.worker) for n, each in judged],
            [(n, who, *edges, span.label) for n, who, span in marked for edges in span.ranges],
        )
        assert part.flat.spans.count_labels() == Counter(span.label for *_, span in marked)
        assert part.tokens.ranges.tolist() == tokenize(TEXT).tolist() * len(part)
