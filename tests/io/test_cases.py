"""Faults that users reported against other tools, each in every format where it can occur."""

import json

import pytest
from exports import (
    BUILDERS,
    STORY,
    STORY_ANSWERS,
    Unsent,
    answers,
    as_lines,
    doccano,
    offsets,
    read_as,
    read_file,
    read_files,
    save,
    unexplained_spans,
)

import crowdlab

STORING_TEXT = ["label_studio", "label_studio_min", "label_studio_csv", "prodigy", "brat", "table"]
OFFSETS_ONLY = ["doccano", "argilla", "mturk", "sagemaker"]
LISTING_UNREAD = ["doccano", "brat"]
STATUSES = {
    "label_studio": ("skipped", "rejected"),
    "prodigy": ("skipped", "rejected"),
    "argilla": ("skipped", "draft"),
    "mturk": ("rejected", "rejected"),
    "table": ("skipped", "rejected"),
    "inception": ("skipped", "unfinished"),
    "inception_xmi": ("skipped", "unfinished"),
}


def voted(corpus):
    consensus = crowdlab.aggregator("simple-vote").fit(corpus).predict(corpus)
    return [(s.start, s.end, s.label, round(s.confidence, 3)) for s in consensus.spans[0]]


@pytest.mark.parametrize("kind", BUILDERS)
def test_every_format_tells_the_same_story(kind):
    corpus = read_as(kind, STORY)
    assert answers(corpus) == STORY_ANSWERS
    assert [unit.text for unit in corpus] == [text for _, text, _ in STORY]
    assert [unit.id for unit in corpus] == (["1", "2"] if kind == "conll" else ["t1", "t2"])


@pytest.mark.parametrize("kind", STORING_TEXT + OFFSETS_ONLY)
def test_workers_who_count_an_emoji_differently_agree(kind):
    given = {"A": [(3, 8, "PER", "Mirel")], "B": [(2, 7, "PER", "Mirel")]}
    corpus = read_as(kind, [("t", "🎉 Mirel visited Tarnby", given)])
    assert offsets(corpus[0]) == {"A": [(2, 7, "PER")], "B": [(2, 7, "PER")]}
    assert corpus.report.count("converted from UTF-16") == 1


@pytest.mark.parametrize("kind", ["inception", "inception_xmi"])
def test_java_offsets_after_an_emoji(kind):
    corpus = read_as(
        kind, [("t", "🎉 Mirel visited 🎉 Tarnby", {"A": [(2, 7, "PER"), (18, 24, "LOC")]})]
    )
    assert offsets(corpus[0]) == {"A": [(2, 7, "PER"), (18, 24, "LOC")]}


@pytest.mark.parametrize("kind", STORING_TEXT)
def test_offsets_outrank_a_stale_stored_text(kind):
    corpus = read_as(kind, [("t", "Ask Velmora Labs now", {"A": [(4, 16, "ORG", "mora La")]})])
    assert list(offsets(corpus[0]).values()) == [[(4, 16, "ORG")]]
    assert corpus.report.count("stored text differs") == 1


@pytest.mark.parametrize("kind", STORING_TEXT + OFFSETS_ONLY)
def test_crlf_counted_once_or_twice(kind):
    given = {"A": [(11, 16, "PER", "Ossin")], "B": [(12, 17, "PER", "Ossin")]}
    corpus = read_as(kind, [("t", "Mirel ran.\r\nOssin sat.", given)])
    assert corpus[0].text == "Mirel ran.\r\nOssin sat."
    assert offsets(corpus[0]) == {"A": [(12, 17, "PER")], "B": [(12, 17, "PER")]}


@pytest.mark.parametrize("kind", sorted(set(BUILDERS) - {"jsonl", "conll", "brat"}))
def test_a_span_without_a_label_and_one_with_two(kind):
    spans = [(0, 5, None), (13, 20, "ORG"), (13, 20, "BRAND")]
    corpus = read_as(kind, [("t", "Mirel joined Velmora", {"A": spans})])
    assert offsets(corpus[0]) == {"A": [(13, 20, "BRAND"), (13, 20, "ORG")]}
    assert corpus.report.count("unlabelled spans") == 1
    assert unexplained_spans(corpus) == 0


def test_both_labels_of_one_result_survive_and_bio_counts_the_loss(tmp_path, caplog):
    values = [{"start": 0, "end": 5}, {"start": 13, "end": 20, "labels": ["ORG", "BRAND"]}]
    annotation = {"completed_by": 1, "result": [{"type": "labels", "value": v} for v in values]}
    task = {"id": 1, "data": {"text": "Mirel joined Velmora"}, "annotations": [annotation]}
    corpus = read_file("project.json", json.dumps([task]))
    assert offsets(corpus[0]) == {"1": [(13, 20, "BRAND"), (13, 20, "ORG")]}
    crowdlab.write(corpus, tmp_path / "out.conll")
    assert "overlapping: 1" in caplog.text


@pytest.mark.parametrize(
    "kind", ["label_studio", "label_studio_csv", "mturk", "sagemaker", "table"]
)
@pytest.mark.parametrize("place", ["/data/upload/3/0a1b2c3d-note.txt", "s3://bucket/in/note.txt"])
def test_a_path_in_place_of_the_text_is_never_tagged(kind, place, tmp_path):
    tasks = [("t", place, {"A": [(0, 5, "PER")]})]
    with pytest.raises(crowdlab.InputError, match=r"note\.txt.*--texts"):
        read_as(kind, tasks)
    corpus = read_as(kind, tasks, texts=save(tmp_path, {"note.txt": "Mirel joined Velmora"}))
    assert answers(corpus) == [{"A": [("Mirel", "PER")]}]


@pytest.mark.parametrize("kind", LISTING_UNREAD)
def test_an_idle_account_is_no_vote(kind):
    tasks = [("t", "Mirel joined Velmora", {"ana": [(0, 5, "PER")], "admin": []})]
    corpus = read_as(kind, tasks)
    assert voted(corpus) == [(0, 5, "PER", 1)]
    assert [n.example for n in corpus.report.notes if "--keep idle" in n.what] == ["'admin'"]
    assert read_as(kind, tasks, keep="idle").workers == ("admin", "ana")


def test_doccanos_unknown_is_nobody():
    tasks = [("t", "Mirel joined Velmora", {"ana": [(0, 5, "PER")], "unknown": []})]
    assert read_files(doccano(tasks), keep="idle").workers == ("ana",)


@pytest.mark.parametrize("kind", STATUSES)
def test_spans_are_voted_singly_and_unsent_work_does_not_count(kind):
    mirel, ossin, tarnby = (0, 5, "PER"), (10, 15, "PER"), (19, 25, "LOC")
    given = {"A": [mirel, ossin], "B": [mirel, tarnby], "C": [ossin, tarnby]}
    given |= {"D": Unsent(STATUSES[kind][0]), "E": Unsent(STATUSES[kind][1], [mirel])}
    tasks = [("t", "Mirel met Ossin in Tarnby", given)]
    corpus = read_as(kind, tasks)
    assert voted(corpus) == [(*span, 0.667) for span in (mirel, ossin, tarnby)]
    assert (
        sum(n.count for n in corpus.report.notes if "--keep" in n.what and n.kind == "left out")
        == 2
    )
    assert unexplained_spans(corpus) == 0
    assert read_as(kind, tasks, keep=STATUSES[kind]).workers == tuple("ABCDE")


@pytest.mark.parametrize(
    "kind", sorted(set(BUILDERS) - {"jsonl", "table", "inception", "inception_xmi"})
)
def test_different_texts_are_never_one_unit_though_they_share_an_id(kind):
    tasks = [("1", "Mirel ran", {"A": [(0, 5, "PER")]}), ("1", "Ossin sat", {"B": [(0, 5, "PER")]})]
    assert answers(read_as(kind, tasks)) == [{"A": [("Mirel", "PER")]}, {"B": [("Ossin", "PER")]}]


@pytest.mark.parametrize("kind", BUILDERS)
def test_marking_nothing_is_a_vote_and_not_looking_is_none(kind):
    everyone = {worker: [(0, 5, "PER")] for worker in "ABCD"}
    tasks = [
        ("1", "Rain fell", {"A": [(0, 4, "PER")], "B": [], "C": []}),
        ("2", "Mirel ran", everyone),
    ]
    corpus = read_as(kind, tasks)
    assert offsets(corpus[0]) == {"A": [(0, 4, "PER")], "B": [], "C": []}
    assert voted(corpus) == []
    assert offsets(read_as(kind, tasks, empty="unread")[0]) == {"A": [(0, 4, "PER")]}
    assert offsets(read_as(kind, tasks, missing="nothing")[0])["D"] == []


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.conll", "Velmora I-ORG\nLabs I-ORG\n"),
        ("a.jsonl", as_lines([{"tokens": ["Velmora", "Labs"], "ner_tags": ["I-ORG", "I-ORG"]}])),
    ],
)
def test_a_span_that_opens_with_i_is_read_and_reported(name, content, tmp_path):
    corpus = read_file(name, content)
    assert answers(corpus) == [{"a": [("Velmora Labs", "ORG")]}]
    assert corpus.report.count("open with I-") == 1
    crowdlab.write(corpus, tmp_path / "out.conll")
    assert (tmp_path / "out.conll").read_text() == "Velmora\tB-ORG\nLabs\tI-ORG\n\n"


@pytest.mark.parametrize("kind", ["label_studio", "prodigy", "argilla", "inception"])
def test_someone_who_did_nothing_does_not_stop_the_run(kind):
    given = {"A": [(0, 5, "PER")], "B": [(0, 5, "PER")], "C": Unsent("skipped")}
    assert voted(read_as(kind, [("t", "Mirel ran", given)])) == [(0, 5, "PER", 1)]
