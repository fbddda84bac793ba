import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import any_span, spans, unit

from crowdlab import Corpus, InputError, Span, aggregator, datasets, io
from crowdlab.core.questions import LINK
from crowdlab.metrics import evaluate
from crowdlab.review import Review, known_answers
from crowdlab.review.decisions import Value, touches
from crowdlab.review.passage import reaching

TEXT = "Mirel met Ossin in Tarnby"
MIREL, OSSIN, TARNBY = spans((0, 5, "PER"), (10, 15, "PER"), (19, 25, "LOC"))
ANSWERS = {
    "a": [(0, 5, "PER"), (10, 15, "PER")],
    "b": [(0, 5, "PER"), (10, 15, "PER")],
    "c": [(0, 5, "PER"), (10, 18, "LOC"), (19, 25, "LOC")],
}
CORPUS = Corpus([unit("u", TEXT, [(0, 5, "PER")], **ANSWERS)])


def start(corpus=CORPUS, path=None, method="majority"):
    return Review(corpus, aggregator(method).fit(corpus), path)


def final(review):
    return [(s.covered(TEXT), s.label, s.meta["provenance"]) for s in review.final().spans[0]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "decisions.sqlite"


def test_a_dispute_lists_every_proposal_with_its_support_and_hides_gold():
    dispute = start().dispute(0)
    assert dispute.place == (10, 18) and dispute.passage.text == TEXT
    assert [(c.span.covered(TEXT), c.workers, c.chosen) for c in dispute.candidates] == [
        ("Ossin", ("a", "b"), True),
        ("Ossin in", ("c",), False),
    ]
    assert [each.span for each in dispute.nearby] == [MIREL, TARNBY]
    assert dispute.answers == (((OSSIN,), ("a", "b")), ((Span(10, 18, "LOC"),), ("c",)), ((), ()))
    assert dispute.passage.unit.gold is None
    assert [row.name for row in dispute.passage.rows] == ["answer", "a", "b", "c"]


@pytest.mark.parametrize(
    ("action", "arguments", "expected"),
    [
        ("accept", [TARNBY], [("Ossin", "PER", "majority"), ("Tarnby", "LOC", "accepted")]),
        ("accept", [Span(10, 18, "LOC")], [("Ossin in", "LOC", "accepted")]),
        ("reject", [OSSIN], []),
        ("reject", [Span(10, 18, "LOC")], [("Ossin", "PER", "majority")]),
        ("relabel", [OSSIN, "NEW"], [("Ossin", "NEW", "relabelled")]),
        ("redraw", [OSSIN, 5, 16], [("met Ossin", "PER", "redrawn")]),
        ("redraw", [None, 6, 9, "ACT"], [("met", "ACT", "drawn"), ("Ossin", "PER", "majority")]),
    ],
)
def test_an_action_changes_one_span_is_saved_and_is_undone(path, action, arguments, expected):
    review = start(path=path)
    before = final(review)
    assert not path.exists()
    getattr(review, action)(review.dispute(0), *arguments)
    assert final(review) == final(start(path=path)) == [before[0], *expected]
    review.refit()
    assert final(review) == [before[0], *expected]
    later = start(path=path)
    touched = later.outcome.first(1)[1].place
    shown = later.dispute(later.undo()).passage
    assert touches([(shown.start, shown.end)], touched)
    assert final(start(path=path)) == before


def test_taking_or_confirming_closes_a_dispute_and_undo_reopens_it():
    review = start()
    review.take(review.dispute(0), "c")
    assert [each[::2] for each in final(review)] == [
        ("Mirel", "taken"),
        ("Ossin in", "taken"),
        ("Tarnby", "taken"),
    ]
    assert review.dispute(0).done and review.next_open() is None
    assert review.undo() == review.next_open() == 0 and review.undo() is None
    dispute = review.dispute(0)
    review.relabel(dispute, OSSIN, "LOC")
    assert [c.decided for c in review.dispute(0).candidates] == [True, True, True]
    review.confirm(dispute)
    assert final(review) == [("Mirel", "PER", "majority"), ("Ossin", "LOC", "relabelled")]
    assert review.history()["action"].tolist() == ["relabel", "confirm"]


@pytest.mark.parametrize(
    ("action", "arguments"),
    [("accept", [OSSIN]), ("reject", [OSSIN]), ("relabel", [OSSIN, "LOC"]), ("take", ["c"])],
)
def test_a_decision_is_withdrawn_even_after_its_place_was_confirmed(path, action, arguments):
    review = start(path=path)
    getattr(review, action)(review.dispute(0), *arguments)
    review.relabel(review.dispute(0), MIREL, "ORG")
    review.confirm(review.dispute(0))
    assert review.describe_undo(1).endswith("withdrawn too: confirm.")
    review.undo(1)
    assert final(start(path=path)) == [("Mirel", "ORG", "relabelled"), ("Ossin", "PER", "majority")]
    assert not review.dispute(0).done


def test_a_discontinuous_span_leaves_what_lies_in_its_gap(path):
    review = start(path=path)
    review.redraw(review.dispute(0), MIREL, 0, 25, fragments=((0, 5), (19, 25)))
    expected = [("Mirel Tarnby", "PER", "redrawn"), ("Ossin", "PER", "majority")]
    assert final(start(path=path)) == expected


def test_a_span_displaces_what_it_overlaps_unless_a_worker_nested_them():
    review = start()
    review.redraw(review.dispute(0), MIREL, 0, 15)
    assert final(review) == [("Mirel met Ossin", "PER", "redrawn")]

    outer, inner = (10, 25, "ORG"), (19, 25, "LOC")
    review = start(Corpus([unit("u", TEXT, a=[outer, inner], b=[outer], c=[outer])]))
    review.accept(review.dispute(0), Span(*inner))
    review.relabel(review.dispute(0), Span(*inner), "PER")
    assert review.final().spans[0] == spans(outer, (19, 25, "PER"))


@given(st.lists(st.tuples(st.sampled_from(["accept", "reject"]), any_span()), max_size=6))
def test_the_latest_action_holds_and_undo_retraces_every_step(actions):
    review = start()
    states = []
    for action, span in actions:
        states.append(final(review))
        getattr(review, action)(review.dispute(0), span)
        answer = review.final().spans[0]
        assert answer.count(span) == (action == "accept")
        assert not any(a.overlaps(b) for a in answer for b in answer if a != b)
    for state in reversed(states):
        review.undo()
        assert final(review) == state


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        ("redraw", [OSSIN, 20, 99]),
        ("redraw", [OSSIN, 5, 6]),
        ("redraw", [None, 0, 5]),
        ("relabel", [OSSIN, ""]),
        ("take", ["nobody"]),
    ],
)
def test_a_bad_action_is_refused_and_not_stored(path, action, arguments):
    review = start(path=path)
    with pytest.raises(InputError):
        getattr(review, action)(review.dispute(0), *arguments)
    assert not path.exists() and review.history().empty


def test_in_a_long_unit_a_decision_settles_only_its_sentence():
    text = "Mirel ran. " + "Rain fell. " * 50 + "Ossin sat."
    both = [(0, 5, "PER"), (561, 566, "PER")]
    review = start(Corpus([unit("u", text, a=both, b=both, c=[])]))
    starts = review.queue["start"].tolist()
    assert sorted(starts) == [0, 561]
    review.take(review.dispute(starts.index(0)), "c")
    review.refit()
    assert review.queue[["start", "done"]].to_numpy().tolist() == [[561, False], [0, True]]
    ((span,),) = review.final().spans
    assert (span.start, span.meta["provenance"]) == (561, "majority") and span.confidence < 1


def test_decisions_correct_the_workers_and_so_other_units():
    corpus = Corpus(unit(str(i), TEXT, a=[(0, 5, "PER")], b=[(0, 5, "LOC")]) for i in range(12))
    for worker, label in {"a": "PER", "b": "LOC"}.items():
        review = start(corpus, method="dawid-skene")
        for rank in range(8):
            review.take(review.dispute(rank), worker)
        review.refit()
        assert review.final().spans == [spans((0, 5, label))] * 12
        assert review.model.workers_["accuracy"].idxmax() == worker


def test_the_top_of_the_queue_holds_more_errors_than_the_bottom():
    corpus = datasets.load("sample")

    def gain(ranks):
        review = start(corpus, method="hmm-crowd")
        before = evaluate(review.final()).f1
        for rank in review.queue.index[ranks]:
            dispute = review.dispute(rank)
            review.confirm(dispute, reaching(corpus.gold[dispute.passage.unit.id], dispute.place))
        return evaluate(review.final()).f1 - before

    assert gain(slice(30)) > max(0.01, 2.5 * gain(slice(-30, None)))


def test_final_labels_are_exported_with_provenance_and_surviving_links(tmp_path):
    review = start(datasets.load("sample"))

    def asks_about_a_head(dispute):
        answer = dispute.passage.rows[0]
        heads = [answer.spans[link.head] for link in answer.links[:1]]
        return heads and list(reaching(answer.spans, dispute.place)) == heads

    dispute = next(filter(asks_about_a_head, map(review.dispute, review.queue.index)))
    answer = dispute.passage.rows[0]
    gone = answer.spans[answer.links[0].tail]
    review.reject(dispute, gone)
    review.confirm(dispute, [answer.spans[answer.links[0].head]])
    io.write(review.final(), tmp_path / "final.jsonl")
    lines = (tmp_path / "final.jsonl").read_bytes().splitlines()
    record = orjson.loads(lines[dispute.passage.position])
    assert {span["provenance"] for span in record["spans"]} == {"confirmed", "majority"}
    assert any(span["marked_by"] for span in record["spans"])
    assert len(record["spans"]) == len(answer.spans) - 1
    assert all(max(link["head"], link["tail"]) < len(record["spans"]) for link in record["links"])


def test_decisions_are_set_aside_while_their_text_differs(path, caplog):
    review = start(path=path)
    review.accept(review.dispute(0), TARNBY)
    other = start(Corpus([unit("u", TEXT.upper(), **ANSWERS)]), path)
    assert (other.stale, other.known(), other.undo()) == (1, {}, None)
    assert "set aside" in caplog.text
    consensus = aggregator("majority").fit_predict(CORPUS)
    assert known_answers(consensus, path) == {}
    review.take(review.dispute(0), "a")
    assert known_answers(consensus, path) == {"u": (MIREL, OSSIN)}


@pytest.mark.parametrize(
    ("before", "decided", "after", "expected"),
    [
        ("1=T 2=x", "1", "1=y 2=T 3=x", "2"),  # a table without ids gets a text at the top
        ("1=T 2=T", "2", "1=y 2=T 3=T", "3"),
        ("1=T 2=T", "1", "1=y 2=T 3=T", "2"),
        ("a=T b=T", "a", "b=T a=T", "a"),  # ids of their own tell copies apart
        ("a=T b=T", "b", "c=T a=T b=T", "b"),
        ("a=T b=T", "a", "b=T", None),
        ("a=T", "a", "renumbered=T", "renumbered"),
    ],
)
def test_a_decision_follows_its_text_into_a_later_export(path, before, decided, after, expected):
    def corpus(listing):
        pairs = (each.split("=") for each in listing.split())
        return Corpus(unit(name, TEXT + text.strip("T"), **ANSWERS) for name, text in pairs)

    review = start(corpus(before), path)
    review.take(review.dispute(review.queue["id"].tolist().index(decided)), "c")
    assert list(start(corpus(after), path).known()) == [expected] * bool(expected)


def test_only_what_was_seen_and_confirmed_counts_as_checked():
    text = "Mirel ran. " + "Rain fell on the old town all day long, " * 13 + "again. Ossin sat."
    rain, at = text.index("Rain"), text.index("Ossin")
    across = [(6, at + 5, "EVENT")]  # from the first sentence, over the second, into the third
    review = start(
        Corpus([unit("u", text, a=across, b=[(rain, rain + 4, "X")], c=[(at, at + 5, "X")])])
    )
    review.check_sample()
    first, *others = review.queue.index
    review.take(review.dispute(first), "a")
    assert review.known() == {} and review.queue["done"].sum() == 1
    for rank in others:
        review.confirm(review.dispute(rank))
    assert review.known() == {"u": spans(*across)}


@pytest.mark.parametrize("word", ["and then ", "然后"])
def test_one_key_does_not_close_a_long_text_that_has_no_sentences(word):
    review = start(Corpus([unit("u", "Mirel " + word * 2000, a=[(0, 5, "PER")], b=[])]))
    dispute = review.dispute(0)
    review.confirm(dispute)
    assert len(dispute.passage.text) <= 1000 and review.known() == {}


def test_many_edits_are_one_entry_with_one_undo_and_may_carry_links(path):
    corpus = Corpus(unit(name, f"{TEXT} {name}", **ANSWERS) for name in "xyz")
    review = start(corpus, path)
    edits = [review.edit(position, [OSSIN], [TARNBY]) for position in (0, 2)]
    review.decide(
        "bulk",
        "Tarnby",
        [replace(edits[0], values=(Value(("in", MIREL, TARNBY), LINK, True),)), edits[1]],
    )
    later = start(corpus, path)
    assert later.history()[["id", "places"]].to_numpy().tolist() == [["x", 2]]
    assert later.final().spans == [(MIREL, TARNBY), (MIREL, OSSIN), (MIREL, TARNBY)]
    assert [own.linked() for _, own in later.final()] == [[("in", MIREL, TARNBY)], [], []]
    later.undo()
    assert review.final().spans == [(MIREL, OSSIN)] * 3 and not any(review.final().links)


def test_any_decision_can_be_opened_and_withdrawn(path):
    calm = unit("calm", "Rain fell", a=[], b=[])
    corpus = Corpus([*CORPUS, calm])
    review, other = start(corpus, path), start(corpus, path)
    other.decide("redraw", "Rain", [other.edit(1, [], [Span(0, 4, "X")])])
    review.accept(review.dispute(0), TARNBY)
    first, _ = review.history().index
    assert review.dispute(review.locate(first)).passage.unit.id == "calm"
    review.undo(first)
    assert other.final().spans == [(MIREL, OSSIN, TARNBY), ()]
    with pytest.raises(InputError, match="not in force"):
        other.undo(first)


def test_two_open_reviews_on_any_threads_lose_nothing(path):
    first, second = start(path=path), start(path=path)
    with ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(first.accept, first.dispute(0), TARNBY),
            pool.submit(second.reject, second.dispute(0), OSSIN),
        ]
    assert [job.exception() for job in jobs] == [None, None]
    assert start(path=path).final().spans[0] == (MIREL, TARNBY)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_decisions_survive_a_kill(path, tmp_path):
    io.write(CORPUS, tmp_path / "in.jsonl")
    script = """
import os, signal, sys, crowdlab
from crowdlab.review import Review
corpus = crowdlab.read(sys.argv[1])
review = Review(corpus, crowdlab.aggregator("simple-vote").fit(corpus), sys.argv[2])
review.take(review.dispute(0), "c")
os.kill(os.getpid(), signal.SIGKILL)
"""
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "in.jsonl", path])
    assert killed.returncode == -signal.SIGKILL
    assert start(path=path).dispute(0).done


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 4", "Upgrade crowdlab"),
        ("PRAGMA application_id = 0", "not a file of decisions"),
        ("UPDATE edits SET spans = '[{'", "damaged"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_to_read_is_refused_and_left_alone(path, statement, message):
    review = start(path=path)
    review.confirm(review.dispute(0))
    if statement:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(statement)
    else:
        path.write_text("some notes\n" * 100)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        start(path=path)
    assert path.read_bytes() == before


def test_a_decision_that_cannot_be_saved_is_not_shown_as_made(path):
    review = start(path=path)
    dispute = review.dispute(0)
    path.mkdir(parents=True)
    with pytest.raises(InputError, match="writable"):
        review.reject(dispute, OSSIN)
    path.rmdir()
    assert OSSIN in review.final().spans[0]


@pytest.mark.parametrize("name", ["decisions-1.sqlite", "decisions-2.sqlite", "decisions-3.sqlite"])
def test_each_stored_format_still_opens(tmp_path, name):
    stored = shutil.copy(Path(__file__).parents[1] / "stored" / name, tmp_path)
    assert final(start(path=stored)) == [
        ("Mirel", "PER", "confirmed"),
        ("Tarnby", "LOC", "accepted"),
    ]
    assert start(path=stored).next_open() is None  # its confirmation was of the whole passage


def test_the_latest_decision_is_never_one_that_another_review_made_meanwhile(path):
    ours, theirs = start(path=path), start(path=path)
    ours.reject(ours.dispute(0), MIREL)
    theirs.confirm(theirs.dispute(0), [])
    assert (ours.latest(), theirs.latest(), start(path=path).latest()) == (1, 2, 2)
    assert ours.history()["span"].tolist() == ["Mirel (PER)", "no span in Ossin in"]


def test_undoing_a_correction_in_the_context_goes_to_the_open_question_there():
    review = start()
    size = len(review.queue)
    review.confirm(review.dispute(0))
    review.redraw(review.dispute(1), None, 6, 9, "PER")
    assert (review.undo(), len(review.queue)) == (1, size)
