import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crowdlab import Consensus, Corpus, Judgment, Link, Span, Unit
from crowdlab.collect import join_documents, split_documents
from crowdlab.core.text import tokenize

PIECES = ["Take 5 mg. ", "No 💊 today!\n", "Stop\r\n\r\n", "服用两片。", " word", "Dr. Li agreed. "]


@st.composite
def documents(draw):
    text = "".join(draw(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25)))
    tokens = tokenize(text).tolist()
    spans = []
    for first in draw(st.lists(st.integers(0, len(tokens) - 1), max_size=5, unique=True)):
        a, b = tuple(tokens[first]), tuple(tokens[min(first + 3, len(tokens) - 1)])
        spans.append(Span(a[0], b[1], "X", (a, b) if a != b and draw(st.booleans()) else ()))
    links = (Link("to", 1, 0),) if len(spans) > 1 and draw(st.booleans()) else ()
    return text, Judgment("gold", tuple(spans), links)


@given(st.lists(documents(), min_size=1, max_size=3), st.integers(1, 20))
def test_units_are_large_enough_and_map_back(drawn, least):
    corpus = Corpus(Unit(f"d{n}", text, gold=gold) for n, (text, gold) in enumerate(drawn))
    units = split_documents(corpus, least)
    for unit in units:
        if unit.id in corpus.positions:
            assert unit == corpus[unit.id]
        else:
            part = unit.meta["part_of"]
            assert corpus[part["id"]].text[part["start"] :].startswith(unit.text)
            assert len(tokenize(unit.text)) >= least
    gold = Consensus(units, [u.gold.spans for u in units], [u.gold.links for u in units])
    for (joined, answer), original in zip(join_documents(gold), corpus, strict=True):
        assert (joined.id, joined.text) == (original.id, original.text)
        assert sorted(answer.spans) == sorted(original.gold.spans)
        assert answer.linked() == original.gold.linked()


def test_fifty_tokens_with_the_remainder_in_the_last_unit():
    sentence = "One two three four five six seven eight nine. "
    corpus = Corpus([Unit("long", sentence * 14), Unit("short", sentence * 2)])
    units = split_documents(corpus)
    sizes = {unit.id: len(tokenize(unit.text)) for unit in units}
    assert sizes == {"long#1": 50, "long#2": 90, "short": 20}
    assert units["long#2"].doc == "long"


def test_own_tokens_and_judgments_follow_their_unit():
    tokens = np.array([[0, 3], [4, 8], [9, 15]])
    judged = (Judgment("ana", (Span(9, 15, "X"),)),)
    first, second = split_documents(
        Corpus([Unit("d", "Go. Take these.", judged, tokens=tokens)]), 1
    )
    assert first.judgments == (Judgment("ana"),)
    assert second.judgments == (Judgment("ana", (Span(5, 11, "X"),)),)
    assert second.tokens.tolist() == [[0, 4], [5, 11]]
