"""Gold goes to its own question and text, or is refused."""

import pytest
from exports import as_lines, marked, read_as, read_file, unexplained_spans
from one_sentence import BOTH, LOC, PER, TEXT, table, tasks

import crowdlab
from crowdlab.io import Upload


def with_gold(votes, gold):
    return read_file("a.csv", votes, gold=Upload("gold.csv", gold.encode()))


def test_gold_finds_its_question_under_another_column_name_and_without_ids():
    votes = table(("Who?", "ana", PER), ("Where?", "ana", LOC), more="question")
    corpus = with_gold(votes, table(("Where?", "x", LOC), ("Who?", "x", PER), more="query"))
    assert [marked(unit, unit.gold) for unit in corpus] == [BOTH[:1], BOTH[1:]]
    with pytest.raises(crowdlab.InputError, match="several questions"):
        with_gold(votes, table(("e1", "x", PER)))
    with pytest.raises(crowdlab.InputError, match="none of the gold's texts"):
        with_gold(votes, table(("When?", "x", PER), more="question"))


def test_copies_of_a_text_whose_gold_differs():
    gold = as_lines(
        {"id": key, "text": TEXT, "label": [span]} for key, span in (("a", PER), ("b", LOC))
    )
    corpus = read_file("a.csv", table(("1", "ana", PER)), gold=Upload("g.jsonl", gold.encode()))
    assert (corpus.gold, corpus.report.count("different gold"), unexplained_spans(corpus)) == (
        {},
        2,
        0,
    )


@pytest.mark.parametrize("kind", ["mturk", "table", "prodigy"])
def test_experts_who_share_an_id(kind):
    rows = tasks("ana", PER) + tasks("expert", PER, LOC) + tasks("expert", PER)
    with pytest.raises(crowdlab.InputError, match="several experts share"):
        read_as(kind, rows, gold_worker="expert")
