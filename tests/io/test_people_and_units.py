"""Who made each answer, which records are one unit, and what is gold."""

import json

import pytest
from exports import (
    BUILDERS,
    STORY,
    STORY_ANSWERS,
    answers,
    as_lines,
    brat,
    conll,
    doccano,
    label_studio,
    marked,
    offsets,
    read_as,
    read_file,
    read_files,
    save,
    unexplained_spans,
    webanno_tsv,
)

import crowdlab
from crowdlab.io import Upload

MIREL, OSSIN = [(0, 5, "PER")], [(0, 5, "LOC")]
TEXTS = {"n1": "Mirel ran", "n2": "Ossin sat"}


def only(files):
    (content,) = files.values()
    return content


@pytest.mark.parametrize(
    "layout",
    [
        "{who}/{doc}",
        "{doc}/{who}",
        "{who}_{doc}",
        "{doc}.{who}",
        "{who}/{who}_{doc}",
        "x/{who}/part-{doc}/a",
        "{doc}/{doc}-{who}",
    ],
)
@pytest.mark.parametrize("kind", ["webanno", "conll", "doccano"])
def test_the_person_is_found_in_the_path(layout, kind):
    def content(text, spans):
        if kind == "webanno":
            return webanno_tsv(text, spans)
        return only(BUILDERS[kind]([("1", text, {"x": spans})]))

    files = {
        layout.format(who=who, doc=doc) + ".data": content(text, spans)
        for doc, text in TEXTS.items()
        for who, spans in (("ana", MIREL), ("ben", OSSIN))
    }
    assert [offsets(unit) for unit in read_files(files)] == [{"ana": MIREL, "ben": OSSIN}] * 2


def test_one_brat_folder_is_one_person(tmp_path):
    corpus = crowdlab.read(save(tmp_path, brat(STORY)) / "ben")
    assert (corpus.workers, [unit.id for unit in corpus]) == (("ben",), ["t1", "t2"])


def test_brat_texts_may_lie_in_a_folder_of_their_own():
    files = {name: data for name, data in brat(STORY).items() if name.endswith(".ann")}
    files |= {f"texts/{key}.txt": text for key, text, _ in STORY}
    assert answers(read_files(files)) == STORY_ANSWERS


def test_uploads_of_the_same_name_are_two_people():
    files = doccano([("1", "Mirel ran", {"ana": MIREL, "ben": OSSIN})])
    corpus = crowdlab.read([Upload("admin.jsonl", data.encode()) for data in files.values()])
    assert list(offsets(corpus[0]).values()) == [MIREL, OSSIN]


@pytest.mark.parametrize("kind", ["label_studio", "label_studio_csv", "argilla", "table", "jsonl"])
def test_the_same_id_in_every_file_makes_each_file_a_person(kind):
    files = {
        f"{who}.data": only(BUILDERS[kind]([(key, "Mirel ran", {"1": spans})]))
        for who, key, spans in (("ana", "7", MIREL), ("ben", "90", OSSIN))
    }
    assert [offsets(unit) for unit in read_files(files)] == [{"ana": MIREL, "ben": OSSIN}]
    assert read_files(files, workers_from="ids").workers == ("1",)


def test_one_persons_batches_stay_one_person():
    files = {
        f"{key}.json": only(label_studio([(key, text, {"1": MIREL})]))
        for key, text in TEXTS.items()
    }
    assert read_files(files).workers == ("1",)


def test_numbered_users_of_two_servers_are_told_apart():
    project = only(label_studio([("1", "Mirel ran", {"1": MIREL, "2": OSSIN})]))
    assert read_files({"a.json": project, "b.json": project}).workers == (
        "a/1",
        "a/2",
        "b/1",
        "b/2",
    )


def test_a_second_export_of_one_project_adds_nobody():
    tasks = json.loads(only(label_studio([("1", "Mirel ran", {"1": MIREL, "2": OSSIN})])))
    for annotation in tasks[0]["annotations"]:
        annotation["updated_at"] = "2024-03-01T10:00:00Z"
    assert read_files({"may.json": json.dumps(tasks), "june.json": json.dumps(tasks)}).workers == (
        "1",
        "2",
    )


def test_the_latest_answer_wins_by_time_and_not_by_position():
    def line(label, time):
        spans = [{"start": 0, "end": 5, "label": label}]
        return {"text": "Mirel ran", "_input_hash": 1, "_timestamp": time, "spans": spans}

    corpus = read_file("ana.jsonl", as_lines([line("NEW", 20), line("OLD", 10)]))
    assert answers(corpus) == [{"ana": [("Mirel", "NEW")]}]
    assert unexplained_spans(corpus) == 0


@pytest.mark.parametrize("kind", ["doccano", "conll", "brat", "prodigy"])
def test_a_text_that_occurs_twice_is_two_units_whatever_its_ids(kind):
    files = {}
    for who in ("ana", "ben"):
        files |= BUILDERS[kind](
            [(f"{who}1", "Mirel ran", {who: MIREL}), (f"{who}2", "Mirel ran", {who: OSSIN})]
        )
    assert [offsets(u) for u in read_files(files)] == [{"ana": s, "ben": s} for s in (MIREL, OSSIN)]


def test_a_task_copied_for_a_second_annotator_is_one_unit():
    tasks = [("1", "Mirel ran", {"ana": MIREL}), ("2", "Mirel ran", {"ben": OSSIN})]
    assert len(read_as("label_studio", tasks)) == 1
    assert len(read_as("label_studio", tasks, match_by="id")) == 2
    assert len(read_as("jsonl", tasks)) == 2
    assert len(read_as("jsonl", tasks, match_by="text")) == 1


@pytest.mark.parametrize("kind", ["jsonl", "table"])
def test_batches_keep_their_own_ids_when_a_text_recurs(kind):
    first = [("1", "Mirel ran", {"ana": MIREL}), ("2", "Ossin sat", {"ben": OSSIN})]
    second = [("3", "Mirel ran", {"ben": MIREL})]
    files = {f"{n}.data": only(BUILDERS[kind](tasks)) for n, tasks in enumerate([first, second])}
    assert [unit.id for unit in read_files(files)] == ["1", "2", "3"]


def test_workers_who_tokenised_and_split_differently():
    corpus = read_files(
        {
            "ana.conll": "The O\nU.S.-led B-ORG\nteam I-ORG\n\nIt O\nwon O\n\nMirel B-PER\n",
            "ben.conll": "The O\nU.S. B-LOC\n- O\nled O\nteam O\nIt O\nwon O\n\nMirel B-PER\n",
        }
    )
    assert corpus.words(0) == ["The", "U.S.", "-", "led", "team", "It", "won"]
    assert answers(corpus)[0] == {"ana": [("U.S.-led team", "ORG")], "ben": [("U.S.", "LOC")]}
    assert len(corpus) == 2


def test_texts_that_differ_in_line_ends_and_composition_are_aligned():
    files = brat([("t", "Zoe\u0308 ran.\r\nOssin sat.", {"ana": [(0, 4, "PER"), (11, 16, "PER")]})])
    files |= doccano([("9", "Zoë ran.\nOssin sat.\n", {"ben": [(0, 3, "PER"), (9, 14, "PER")]})])
    (unit,) = read_files(files)
    assert offsets(unit)["ben"] == offsets(unit)["ana"] == [(0, 4, "PER"), (11, 16, "PER")]


@pytest.mark.parametrize("kind", BUILDERS)
def test_gold_from_a_file_in_any_format(kind, tmp_path):
    truth = [
        ("g", "Velmora  Labs hired nobody", {"expert": [(0, 13, "ORG")]}),
        ("x", "Elsewhere", {"expert": [(0, 9, "LOC")]}),
    ]
    corpus = read_as("table", STORY, gold=save(tmp_path, BUILDERS[kind](truth)))
    assert corpus.gold == {"t2": (crowdlab.Span(0, 12, "ORG"),)}
    assert answers(corpus) == STORY_ANSWERS
    assert corpus[1].tokens is None
    assert corpus.report.count("gold texts that the input lacks") == 1
    assert unexplained_spans(corpus) == 0


def test_a_gold_table_may_name_its_texts_by_id(tmp_path):
    gold = save(tmp_path, {"truth.csv": "id,start,end,label\nt2,0,12,ORG\n"})
    assert read_as("doccano", STORY, gold=gold).gold == {"t2": (crowdlab.Span(0, 12, "ORG"),)}


def test_gold_must_be_one_answer_and_belong_to_the_input(tmp_path):
    crowd = save(tmp_path / "crowd", label_studio(STORY))
    with pytest.raises(crowdlab.InputError, match="--gold-worker"):
        read_as("table", STORY, gold=crowd)
    corpus = read_as("table", STORY, gold=crowd, gold_worker="cy")
    assert (list(corpus.gold), answers(corpus)) == (["t2"], STORY_ANSWERS)
    with pytest.raises(crowdlab.InputError, match="none of the gold's texts"):
        read_as("table", STORY, gold=save(tmp_path / "other", conll([("1", "Else", {"a": MIREL})])))


@pytest.mark.parametrize("kind", sorted(set(BUILDERS) - {"jsonl"}))
@pytest.mark.parametrize("name", ["gold", "Gold_Standard"])
def test_work_named_gold_is_no_vote(kind, name):
    tasks = [("1", "Mirel ran", {"ana": MIREL, name: OSSIN})]
    (unit,) = read_as(kind, tasks)
    assert (offsets(unit), marked(unit, unit.gold)) == ({"ana": MIREL}, [("Mirel", "LOC")])
    assert read_as(kind, tasks, keep="gold").workers == tuple(sorted(["ana", name]))


def test_a_project_that_lies_in_a_folder_named_gold_is_still_votes(tmp_path):
    assert answers(crowdlab.read(save(tmp_path / "gold", doccano(STORY)))) == STORY_ANSWERS


def test_workers_can_be_dropped_renamed_or_made_gold():
    corpus = read_as(
        "table",
        STORY,
        drop_workers="cy",
        gold_worker="Ben",
        worker_names={"ben": "Ben"},
        label_names={"LOC": "PLACE"},
    )
    assert answers(corpus) == [{"ana": [("Mirel", "PER"), ("Tärnby", "PLACE")]}, {"ana": []}]
    assert len(corpus.gold) == 2
    with pytest.raises(crowdlab.InputError, match=r"no worker 'bne'.*'ben'"):
        read_as("table", STORY, drop_workers=["bne"])


@pytest.mark.parametrize("to", ["jsonl", "csv", "label-studio"])
def test_an_earlier_result_in_the_folder_is_no_vote(to, tmp_path):
    corpus = crowdlab.read(
        save(tmp_path, doccano(STORY) | {"README.md": "# Notes", "guide.txt": "Mark names."})
    )
    crowdlab.write(
        crowdlab.aggregator("simple-vote").fit(corpus).predict(corpus), tmp_path / "out", to
    )
    again = crowdlab.read(tmp_path)
    assert answers(again) == STORY_ANSWERS
    assert again.report.count("files of bare texts or of a method's results") == 2
