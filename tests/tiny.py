"""Small corpora for tests, written by their spans."""

from hypothesis import strategies as st

from crowdlab import Judgment, Span, Unit


def spans(*triples):
    return tuple(Span(*each) for each in triples)


def unit(id_, text, gold=None, doc=None, **answers):
    """Each keyword is a worker, with (start, end, label) for each of their spans."""
    judgments = tuple(Judgment(worker, spans(*own)) for worker, own in answers.items())
    return Unit(id_, text, judgments, None if gold is None else Judgment("gold", spans(*gold)), doc)


@st.composite
def any_span(draw, length=12):
    """Short enough to collide often, and sometimes discontinuous."""
    edges = sorted(draw(st.sets(st.integers(0, length), min_size=2, max_size=4)))
    fragments = (tuple(edges[:2]), tuple(edges[2:])) if len(edges) == 4 else ()
    return Span(edges[0], edges[-1], draw(st.sampled_from("AB")), fragments)


any_answer = st.lists(any_span(), max_size=4).map(tuple)
