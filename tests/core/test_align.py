from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlab
from crowdlab.core.align import Quote, _in_order, align, align_copy


def found(text, *quotes):
    places = align(
        text, [Quote(*each) if isinstance(each, tuple) else Quote(each) for each in quotes]
    )
    return [(start, text[start:end], fit) for start, end, fit in places]


@pytest.mark.parametrize(
    ("text", "quote", "words"),
    [
        ("Take Folic\n  acid.", "folic acid", "Folic\n  acid"),
        ("It is Crohn’s — “mild”.", 'crohn\'s - "mild"', "Crohn’s — “mild”"),
        ("Die Straße dort", "STRASSE", "Straße"),
        ("🎉 at the cafe\u0301 now", "café", "cafe\u0301"),
        ("他在北京大学（ＰＫＵ）学习", "北京 大学(PKU)", "北京大学（ＰＫＵ）"),
        (
            "这家酒店的服务态度非常热情周到，推荐",
            "酒店的服务态度非常热心周到",
            "酒店的服务态度非常热情周到",
        ),
        ("Give aspirin now", '"aspirin."', "aspirin"),
        ("Give aspirin now", "asprin", "aspirin"),
        ("A Hepatitis B infection", "hepatits b infection", "Hepatitis B infection"),
        (
            "We saw adults over sixty with mild asthma.",
            "adults over ... asthma",
            "adults over sixty with mild asthma",
        ),
        (
            "It was a double-blind randomised trial, in Tarnby",
            "double blind randomized trial",
            "double-blind randomised trial",
        ),
    ],
)
def test_changed_words_are_found_and_called_approximate(text, quote, words):
    assert found(text, quote) == [(text.index(words), words, "approximate")]


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("Adults with type 1 diabetes mellitus", "type 2 diabetes mellitus"),
        ("She has hypotension", "hypertension"),
        ("A hepatitis B infection", "hepatitis C infection"),
        ("She has hepatitis B.", "hepatitis C"),
        ("It is stage III colon cancer", "stage II colon cancer"),
        ("Take 15 mg or 2.5 mg or 0,5 mg", "5 mg"),
        ("It costs 1,500 or 1.75", "1"),
        ("Take folic acid", "tarnbic acid"),
        ("They started early", "art"),
        ("Thus it ends", "US"),
        ("Rest", " "),
        ("Rest", "..."),
        ("", "aspirin"),
    ],
)
def test_other_words_are_not_in_the_text(text, quote):
    assert found(text, quote) == [(0, "", "not in the text")]


def test_whole_words_come_before_parts_of_words():
    assert found("Iraqi oil left Iraq", "Iraq") == [(15, "Iraq", "exact")]
    assert found("Iraqi oil", "Iraq") == [(0, "Iraq", "exact")]
    assert found("2.5 mg, then 5 mg", "5 mg") == [(13, "5 mg", "exact")]
    assert found("Take 50mg", "50") == [(5, "50", "exact")]


TEXT = "Aspirin at noon, aspirin at six and aspirin at night"


@pytest.mark.parametrize(
    ("quotes", "starts", "ambiguous"),
    [
        (["aspirin"], [17], 1),
        (["six", "aspirin"], [28, 36], 0),
        (["aspirin", "aspirin", "aspirin"], [0, 17, 36], 0),
        (["night", "aspirin", "aspirin", "noon"], [47, 17, 36, 11], 0),
        ([("aspirin", "", 36)], [36], 0),
        ([("aspirin", "", 33)], [36], 1),
        ([("aspirin", "", -1), "six"], [17, 28], 0),
        ([("noon", "A"), ("noon", "B")], [11, 11], 0),
        (["aspirin", "aspirin at six"], [36, 17], 0),
    ],
)
def test_order_and_offsets_choose_among_mentions(quotes, starts, ambiguous):
    places = found(TEXT, *quotes)
    assert [start for start, _, _ in places] == starts
    assert [fit for *_, fit in places].count("ambiguous") == ambiguous


@given(st.lists(st.tuples(st.sets(st.integers(0, 9), max_size=3), st.integers(1, 3)), max_size=5))
def test_the_chain_in_order_is_as_long_as_brute_force_finds(drawn):
    options = [[(start, start + size) for start in sorted(starts)] for starts, size in drawn]

    def in_order(places):
        return all(end <= start for (_, end), (start, _) in pairwise(places))

    choices = ([*filter(None, each)] for each in product(*([None, *own] for own in options)))
    chain = [options[number][option] for number, option in _in_order(options).items()]
    assert in_order(chain)
    assert len(chain) == max(map(len, filter(in_order, choices)))


@given(
    st.text("ab 北\u0301.…ß", max_size=20),
    st.lists(st.text("abS 北\u0301.…", max_size=6), max_size=4),
)
def test_any_quote_gets_a_place_inside_the_text_or_none(text, quotes):
    for start, end, fit in align(text, [Quote(each) for each in quotes]):
        assert (0 <= start < end <= len(text)) == (fit != "not in the text")


def test_marks_follow_a_copy_whose_sentences_moved_or_grew():
    text = "Mirel met Dorrec at the old mill. The ferry to Velmora was late."
    copy = "The ferry to Velmora was late. Quenby said: Mirel met Dorec at the old mill."
    ranges = [(copy.index(w), copy.index(w) + len(w)) for w in ("Velmora", "Quenby", "Dorec")]
    assert [(text[a:b], fit) for a, b, fit in align_copy(text, copy, ranges)] == [
        ("Velmora", "exact"),
        ("", "not in the text"),
        ("Dorrec", "approximate"),
    ]


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "least"),
    [("nemo", 0.99), ("oei-dev", 0.99), ("climate-llm", 0.99), ("ebm-interventions", 0.96)],
)
def test_real_spans_reduced_to_quotes_go_back_to_their_places(data_folder, name, least):
    right = []
    for unit in crowdlab.read(data_folder / "crowds" / f"{name}.jsonl"):
        for spans in (sorted(judgment.spans) for judgment in unit.judgments):
            places = align(unit.text, [Quote(s.covered(unit.text), s.label) for s in spans])
            right += [p[:2] == (s.start, s.end) for p, s in zip(places, spans, strict=True)]
    assert sum(right) / len(right) >= least
