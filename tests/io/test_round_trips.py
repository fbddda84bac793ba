"""What is written reads back the same, and other libraries read it too."""

import csv
import json
import logging
import re
import tempfile
from itertools import accumulate
from logging.handlers import BufferingHandler
from pathlib import Path

import pandas as pd
import pytest
from exports import STORY, STORY_ANSWERS, answers, marked, read_as
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdlab
from crowdlab import Consensus, Corpus, Judgment, Link, Span, Unit
from crowdlab.io import WRITERS, write_table

WORDS = [
    "Mirel",
    "e\u0301te\u0301",
    "🎉",
    "👩‍🔬",
    "𝒳yz",
    "東",
    "=1",
    "@a",
    '"q"',
    "a,b;c",
    "#",
    "'",
    "-",
    "O",
    "_x0041_",
]
GAPS = [" ", "  ", "\r\n", "\n", "\t", " \r\n\r\n", "\u2028", "\xa0"]
TOKEN_FORMATS = ["conll", "huggingface"]
WITH_FRAGMENTS = ["jsonl", "brat", "csv", "tsv", "xlsx", "parquet"]
OFFSET_FORMATS = [*WITH_FRAGMENTS, "label-studio", "doccano", "prodigy"]


@st.composite
def answered_texts(draw, flat, fragments):
    """A text and an answer. Spans lie on words; if `flat`, without overlaps or links."""
    words = draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=8))
    pieces = [piece for word in words for piece in (word, draw(st.sampled_from(GAPS)))]
    edges = [0, *accumulate(map(len, pieces))]
    index, label = st.integers(0, len(words) - 1), st.sampled_from(["PER", "É-1", "=x"])
    spans = set()
    for ends in draw(st.lists(st.tuples(index, index), min_size=1, max_size=4)):
        first, last = sorted(ends)
        parts = tuple((edges[2 * n], edges[2 * n + 1]) for n in (first, last))
        is_split = fragments and last > first + 1 and draw(st.booleans())
        span = Span(parts[0][0], parts[1][1], draw(label), parts if is_split else ())
        if not (flat and any(span.overlaps(other) for other in spans)):
            spans.add(span)
    end = st.integers(0, len(spans) - 1)
    links = () if flat else draw(st.sets(st.builds(Link, st.just("of"), end, end), max_size=2))
    return "".join(pieces), tuple(sorted(spans)), tuple(links)


def there_and_back(cases, to):
    corpus = Corpus(Unit(f"u/{n}", text) for n, (text, _, _) in enumerate(cases))
    consensus = Consensus(corpus, [case[1] for case in cases], [case[2] for case in cases])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"out{WRITERS[to].suffix}"
        crowdlab.write(consensus, path, to)
        return crowdlab.read(path)


@pytest.mark.parametrize("to", OFFSET_FORMATS)
@given(data=st.data())
def test_offsets_ids_and_links_come_back(to, data):
    texts = answered_texts(flat=False, fragments=to in WITH_FRAGMENTS)
    cases = data.draw(
        st.lists(texts, min_size=1, max_size=3, unique_by=lambda case: "".join(case[0].split()))
    )
    back = there_and_back(cases, to)
    assert [unit.id for unit in back] == [f"u/{n}" for n in range(len(cases))]
    for unit, (text, spans, links) in zip(back, cases, strict=True):
        (judgment,) = unit.judgments
        assert (unit.text, judgment.spans, set(judgment.links)) == (text, spans, set(links))


@pytest.mark.parametrize("to", TOKEN_FORMATS)
@given(cases=st.lists(answered_texts(flat=True, fragments=False), min_size=1, max_size=3))
def test_tagged_words_come_back(to, cases):
    def squeezed(text, spans):
        return "".join(text.split()), [("".join(s.covered(text).split()), s.label) for s in spans]

    back = there_and_back(cases, to)
    assert [squeezed(u.text, u.judgments[0].spans) for u in back] == [
        squeezed(*c[:2]) for c in cases
    ]


@given(case=answered_texts(flat=False, fragments=False))
def test_spacy_reads_the_docbin(case):
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    text, spans, _ = case
    with tempfile.TemporaryDirectory() as folder:
        crowdlab.write(
            Consensus(Corpus([Unit("u", text)]), [spans]), path := Path(folder) / "a.spacy"
        )
        (doc,) = DocBin().from_disk(path).get_docs(Vocab())
    assert (doc.text, doc.user_data["id"]) == (text, "u")
    assert [Span(s.start_char, s.end_char, s.label_) for s in doc.spans["sc"]] == list(spans)
    assert doc.ents


@pytest.mark.parametrize("to", OFFSET_FORMATS + TOKEN_FORMATS)
def test_every_worker_and_the_gold_come_back(to, tmp_path):
    corpus = read_as("jsonl", STORY, gold_worker="cy")
    crowdlab.write(corpus, tmp_path / "out", to)
    back = crowdlab.read(tmp_path / "out")
    assert answers(back) == [{w: a[w] for w in ("ana", "ben")} for a in STORY_ANSWERS]
    assert marked(back[1], back[1].gold) == [("Velmora", "ORG")]


def one(text, *spans, unit_id="u"):
    return Consensus(Corpus([Unit(unit_id, text)]), [spans])


def test_offsets_are_in_the_targets_own_unit(tmp_path):
    def written(to):
        crowdlab.write(one("🎉 Mirel, go", Span(2, 7, "PER")), tmp_path / to, to)
        return json.loads((tmp_path / to).read_bytes())

    assert written("doccano")["label"] == [[3, 8, "PER"]]
    assert written("label-studio")[0]["predictions"][0]["result"][0]["value"]["start"] == 2
    task = written("prodigy")
    assert task["spans"] == [
        {"start": 2, "end": 7, "token_start": 1, "token_end": 1, "label": "PER", "text": "Mirel"}
    ]
    assert [(t["text"], t["ws"]) for t in task["tokens"]] == [
        ("🎉", True),
        ("Mirel", False),
        (",", True),
        ("go", False),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_stays_text(text, tmp_path):
    import openpyxl

    consensus = one(text, Span(0, len(text), text), unit_id=text)
    crowdlab.write(consensus, tmp_path / "a.csv")
    write_table(pd.DataFrame({"name": [text], "n": [-1]}), tmp_path / "b.csv")
    with (tmp_path / "a.csv").open(newline="") as a, (tmp_path / "b.csv").open(newline="") as b:
        (row,) = csv.DictReader(a)
        assert {row[key] for key in ("id", "text", "label", "span")} == {f"'{text}"}
        assert list(csv.reader(b))[1] == [f"'{text}", "-1"]
    crowdlab.write(consensus, tmp_path / "a.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["C2"]
    assert (cell.value, cell.data_type) == (text, "s")


def test_an_id_is_never_a_path(tmp_path):
    ids = [
        "../up",
        "/root",
        "..",
        "a\\b",
        "C:x",
        ".hidden",
        "CON",
        "con",
        "a",
        "A",
        "x" * 999,
        "a\0",
        "t.",
    ]
    judged = [
        Unit(each, "Mirel", (Judgment("../w", (Span(0, 5, "PER"),)), Judgment(each)))
        for each in ids
    ]
    crowdlab.write(Corpus(judged), tmp_path / "deep" / "out", "brat")
    assert [path.name for path in tmp_path.iterdir()] == ["deep"]
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    names = [path.name.casefold() for path in (tmp_path / "deep/out/%2E%2E%2Fw").glob("*.ann")]
    assert len(set(names)) == len(ids)


def test_what_a_format_cannot_hold_is_told(tmp_path, caplog):
    split = Span(0, 13, "TWO WORDS", ((0, 7), (12, 13)))
    crowdlab.write(one("vitamin B + D", split), tmp_path / "a.jsonl", "doccano")
    assert json.loads((tmp_path / "a.jsonl").read_bytes())["label"] == [
        [0, 7, "TWO WORDS"],
        [12, 13, "TWO WORDS"],
    ]
    assert "one span a fragment: 1" in caplog.text
    crowdlab.write(one("vitamin B + D", split), tmp_path / "b", "brat")
    assert (tmp_path / "b/u.ann").read_text() == "T1\tTWO_WORDS 0 7;12 13\tvitamin D\n"
    assert "_ for white space: 1" in caplog.text


@pytest.mark.parametrize("to", ["jsonl", "csv", "brat", "prodigy", "label-studio"])
def test_a_spans_provenance_is_written(to, tmp_path):
    crowdlab.write(one("Mirel", Span(0, 5, "PER", meta={"by": "a reviewer"})), tmp_path / "out", to)
    written = tmp_path / ("out/u.ann" if to == "brat" else "out")
    assert "a reviewer" in written.read_text()
    assert list(answers(crowdlab.read(tmp_path / "out"))[0].values()) == [[("Mirel", "PER")]]


def test_texts_that_nobody_did(tmp_path, caplog):
    bare = Unit("a", "Mirel")
    crowdlab.write(Corpus([bare]), tmp_path / "tasks.jsonl", "doccano")
    assert json.loads((tmp_path / "tasks.jsonl").read_bytes())["text"] == "Mirel"
    crowdlab.write(Corpus([bare, Unit("b", "Ossin", (Judgment("ana"),))]), tmp_path / "a.conll")
    assert "nobody did left out: 1" in caplog.text


@st.composite
def corpora(draw):
    """Several workers, gold, documents, metadata, and texts that nobody judged."""
    units = []
    for number in range(draw(st.integers(1, 3))):
        simple = draw(st.booleans())
        text, spans, links = draw(answered_texts(flat=simple, fragments=not simple))
        # The first answer has spans, since a worker who never marked any is idle.
        choices = [(spans, links), *([(spans[:1], ()), ((), ()), None] if number else [])]
        given = {worker: draw(st.sampled_from(choices)) for worker in ("Zoë O'Hara", "b/2%41")}
        judgments = tuple(Judgment(w, *answer) for w, answer in given.items() if answer)
        gold = draw(st.sampled_from([None, Judgment("gold", spans, links)]))
        meta = draw(st.sampled_from([None, {"source": "=web"}, {"status": "x", "label": "y"}]))
        padding = draw(st.sampled_from(["", "long " * 120]))
        units.append(Unit(f"u ({number})", f"{text}{padding}{number}", judgments, gold, meta=meta))
    return Corpus(units)


def described(corpus, exact):
    """Each aspect of a corpus, by the words with which a writer must tell of its loss."""

    def squeezed(text):
        return text if exact else "".join(text.split())

    def span(unit, each):
        return (each.ranges if exact else None, squeezed(each.covered(unit.text)), each.label)

    given = [(u, j) for u in corpus for j in (*u.judgments, *filter(None, [u.gold]))]
    return {
        "nobody did": {squeezed(unit.text) for unit in corpus},
        "never lost": {(squeezed(unit.text), each.worker) for unit, each in given},
        "spans changed|a fragment": {
            (squeezed(unit.text), each.worker, span(unit, s))
            for unit, each in given
            for s in each.spans
        },
        "links left out|a fragment": {
            (squeezed(unit.text), each.worker, label, span(unit, head), span(unit, tail))
            for unit, each in given
            for label, head, tail in each.linked()
        },
        "metadata": {squeezed(unit.text): unit.meta or None for unit, _ in given},
    }


@pytest.mark.parametrize("to", WRITERS)
@settings(derandomize=True, max_examples=30, phases=["generate"])
@given(corpus=corpora())
def test_a_corpus_comes_back_equal_or_with_a_notice(to, corpus):
    log, notices = logging.getLogger("crowdlab"), BufferingHandler(100)
    log.addHandler(notices)
    try:
        with tempfile.TemporaryDirectory() as folder:
            crowdlab.write(corpus, Path(folder, "out"), to)
            back = crowdlab.read(Path(folder, "out"))
    finally:
        log.removeHandler(notices)
    said = " ".join(each.getMessage() for each in notices.buffer)
    before, after = (described(each, to not in TOKEN_FORMATS) for each in (corpus, back))
    for words, aspect in before.items():
        assert after[words] == aspect or re.search(words, said), words
    assert to == "conll" or {unit.id for unit in back} <= {unit.id for unit in corpus}


@pytest.mark.parametrize("to", WRITERS)
def test_a_text_that_nobody_judged_is_no_negative_example(to, tmp_path, caplog):
    votes = (Judgment("ana", (Span(0, 5, "PER"),)),)
    corpus = Corpus(
        [Unit("a", "Mirel", votes), Unit("b", "Ossin"), Unit("c", "ran", (Judgment("ana"),))]
    )
    consensus = crowdlab.aggregator("majority").fit(corpus).predict(corpus)
    crowdlab.write(consensus, path := tmp_path / f"out{WRITERS[to].suffix}", to)
    assert [unit.text for unit in crowdlab.read(path) if unit.judgments] == ["Mirel", "ran"]
    assert "nobody judged" in caplog.text
    if to == "jsonl":
        marks = [json.loads(line).get("judged") for line in path.read_bytes().splitlines()]
        assert marks == [None, False, None]


def test_a_consensus_keeps_its_units_metadata(tmp_path):
    meta = {"label": [[0, 1, "A"]], "answer": "accept", "year": 2020}
    corpus = Corpus([Unit("u", "Mirel", doc="d", meta=meta)])
    crowdlab.write(Consensus(corpus, [(Span(0, 5, "PER"),)]), tmp_path / "out.jsonl")
    (unit,) = back = crowdlab.read(tmp_path / "out.jsonl")
    assert (unit.doc, unit.meta, answers(back)) == ("d", meta, [{"out": [("Mirel", "PER")]}])


def test_a_table_holds_a_long_text_once(tmp_path):
    text = "word " * 200
    spans = [Span(at, at + 4, "W") for at in range(0, 1000, 5)]
    crowdlab.write(one(text, *spans), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().count(text) == 1
    assert crowdlab.read(tmp_path / "out.csv")[0].judgments[0].spans == tuple(spans)


def test_what_the_receiving_tool_needs(tmp_path, caplog):
    consensus = one("Zoë ran", Span(0, 3, "人名"), Span(0, 7, "事件"), unit_id="note (1)")
    crowdlab.write(consensus, tmp_path / "a", "doccano")
    assert (tmp_path / "a").read_bytes().isascii() and "allows overlapping" in caplog.text
    crowdlab.write(consensus, tmp_path / "b", "prodigy")
    assert json.loads((tmp_path / "b").read_bytes())["_view_id"] == "spans_manual"
    crowdlab.write(consensus, tmp_path / "c", "brat")
    labels = [
        line.split()[1] for line in (tmp_path / "c/note (1).ann").read_text("utf-8").splitlines()
    ]
    assert len(set(labels)) == 2 and re.fullmatch("[a-zA-Z0-9_-]+", "".join(labels))
    assert crowdlab.read(tmp_path / "c").labels == ("事件", "人名")
