"""Second submissions, passes and earlier exports neither invent an annotator nor lose one."""

import pytest
from exports import (
    STORY,
    STORY_ANSWERS,
    answers,
    as_csv,
    as_lines,
    doccano,
    read_as,
    read_file,
    read_files,
    save,
    unexplained_spans,
)
from one_sentence import BOTH, LOC, PER, TEXT, tasks

import crowdlab


def test_a_username_that_is_the_texts_author():
    def file(spans):
        return as_lines(
            {"id": n, "text": f"{TEXT} {n}", "label": spans, "username": f"u{n}"} for n in (1, 2)
        )

    corpus = read_files({"ana.jsonl": file([PER]), "ben.jsonl": file([LOC])})
    assert (corpus.workers, corpus[0].meta) == (("ana", "ben"), {"username": "u1"})


def test_a_username_where_each_answer_has_its_own_id():
    rows = [{"id": n, "text": TEXT, "labels": [PER], "username": who} for n, who in enumerate("ab")]
    assert answers(read_file("x.jsonl", as_lines(rows))) == [{"a": BOTH[:1], "b": BOTH[:1]}]


def test_a_table_tells_a_second_submission_by_its_id():
    rows = [["assignment_id", "text", "worker", "start", "end", "label"]]
    rows += [["x", TEXT, "ana", 0, 5, "ORG"], ["y", TEXT, "ana", *PER], ["y", TEXT, "ana", *LOC]]
    assert answers(read_file("a.csv", as_csv(rows))) == [{"ana": BOTH}]


@pytest.mark.parametrize("kind", ["prodigy", "label_studio", "mturk", "argilla"])
def test_passes_for_each_label_are_one_answer_and_a_second_attempt_is_not(kind):
    corpus = read_as(kind, tasks("ana", PER) + tasks("ana", LOC))
    assert (answers(corpus), unexplained_spans(corpus)) == ([{"ana": BOTH}] * 3, 0)
    again = read_as(kind, tasks("ana", (0, 11, "ORG")) + tasks("ana", PER))
    assert answers(again) == [{"ana": BOTH[:1]}] * 3


@pytest.mark.parametrize(
    "name", ["{who}_{label}.jsonl", "{label}/{who}.jsonl", "{who}/{label}.jsonl"]
)
def test_a_file_for_each_person_and_label(name):
    files = {
        name.format(who=who, label=span[2]): doccano(tasks("x", span))["x.jsonl"]
        for who in ("ana", "ben")
        for span in (PER, LOC)
    }
    assert answers(read_files(files)) == [{"ana": BOTH, "ben": BOTH}] * 3


def test_two_people_who_happen_to_use_other_labels():
    files = doccano(tasks("annotator_1", PER)) | doccano(tasks("annotator_2", LOC))
    assert len(read_files(files).workers) == 2


@pytest.mark.parametrize("early, late", [("ana_may", "ana_june"), ("ana", "ana (1)")])
def test_an_earlier_export_without_times(early, late):
    files = (
        doccano(tasks(early, PER, count=2))
        | doccano(tasks(late, PER))
        | doccano(tasks("ben", PER, LOC))
    )
    corpus = read_files(files)
    assert (corpus.workers, unexplained_spans(corpus)) == ((late, "ben"), 0)


@pytest.mark.parametrize("early, late", [("ana_v1", "ana_v2"), ("2024-01-05/a", "2024-02-05/a")])
def test_an_earlier_export_of_which_a_little_was_revised(early, late):
    def read(earlier):
        revised = [("0", f"{TEXT} 0", {"x": [LOC]}), *tasks("x", PER, count=12)[1:]]
        files = {early: earlier, late: revised}
        return read_files({f"{n}.jsonl": doccano(own)["x.jsonl"] for n, own in files.items()})

    assert len(read(tasks("x", PER, count=6)).workers) == 1
    unlike = read(tasks("x", PER, LOC, count=6))
    assert (len(unlike.workers), unlike.report.count("only in a date or version")) == (2, 1)


def test_an_earlier_table_without_ids():
    def sheet(count):
        rows = ([f"{TEXT} {n}", who, *PER] for n in range(count) for who in "ab")
        return as_csv([["text", "worker", "start", "end", "label"], *rows])

    corpus = read_files({"monday.csv": sheet(2), "friday.csv": sheet(3)})
    assert (answers(corpus), unexplained_spans(corpus)) == ([dict.fromkeys("ab", BOTH[:1])] * 3, 0)


@pytest.mark.parametrize("names", [("ana", "ben"), ("annotator_1", "annotator_2")])
def test_people_who_agree_on_everything_are_kept_and_reported(names):
    corpus = read_files(doccano(tasks(names[0], PER, count=2)) | doccano(tasks(names[1], PER)))
    assert (corpus.workers, corpus.report.count("repeat another's")) == (names, 1)
    assert read_as("jsonl", STORY).report.count("repeat another's") == 0


def test_a_readme_that_the_shell_names_too(tmp_path):
    save(
        tmp_path,
        doccano(STORY) | {"README.md": "# Notes", "readme.jsonl": doccano(STORY)["ana.jsonl"]},
    )
    assert answers(crowdlab.read(*tmp_path.iterdir())) == STORY_ANSWERS
