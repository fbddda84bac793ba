"""What is particular to each tool's layout."""

import json

import pytest
from exports import (
    STORY,
    answers,
    as_csv,
    as_lines,
    as_zip,
    inception,
    label_studio,
    linked,
    marked,
    offsets,
    read_as,
    read_file,
    read_files,
)

import crowdlab
from crowdlab.io.formats.label_studio.writing import labelling_config

TEXT = "Mirel met Ossin in Tarnby"
MIREL = {"start": 0, "end": 5, "label": "PER"}
OSSIN = {"start": 10, "end": 15, "label": "PER"}


def links_of(corpus):
    return linked(corpus[0], corpus[0].judgments[0])


def result(key, start, end, label, control="label", target="text"):
    value = {"start": start, "end": end, "labels": [label]}
    return {"id": key, "type": "labels", "from_name": control, "to_name": target, "value": value}


def studio(results, data=None, **more):
    task = {
        "id": 1,
        "data": data or {"text": TEXT},
        "annotations": [{"completed_by": 1, "result": results}],
    }
    return json.dumps([task | more])


def test_label_studio_relations_drafts_and_predictions():
    relations = [
        {"type": "relation", "from_id": "a", "to_id": "b", "direction": "left", "labels": ["met"]},
        {"type": "relation", "from_id": "a", "to_id": "b", "direction": "right"},
        {"type": "relation", "from_id": "a", "to_id": "gone"},
    ]
    other = [result("c", 19, 25, "LOC")]
    more = {
        "drafts": [{"user": "ben@example.org", "result": other}],
        "predictions": [{"result": other}],
    }
    corpus = read_file(
        "p.json", studio([result("b", 10, 15, "PER"), result("a", 0, 5, "PER"), *relations], **more)
    )
    assert corpus.workers == ("1",)
    assert links_of(corpus) == [("met", "Ossin", "Mirel"), ("related", "Mirel", "Ossin")]
    assert [corpus.report.count(w) for w in ("drafts", "predictions", "links to a span")] == [
        1,
        1,
        1,
    ]


def test_label_studio_controls_and_texts():
    results = [
        result("a", 0, 5, "PER"),
        result("b", 6, 9, "ACT", "verbs"),
        result("c", 3, 7, "ASK", "label", "title"),
    ]
    project = studio(results, {"title": "Do tell", "text": TEXT, "url": "https://example.org/a"})
    assert answers(read_file("p.json", project)) == [
        {"1": [("Mirel", "PER"), ("met", "ACT")]},
        {"1": [("tell", "ASK")]},
    ]
    assert answers(read_file("p.json", project, layers="verbs"))[0] == {"1": [("met", "ACT")]}


def test_label_studio_ground_truth_is_gold_only_on_request():
    tasks = json.loads(label_studio(STORY)["project.json"])
    tasks[0]["annotations"][0]["ground_truth"] = True
    assert read_file("p.json", json.dumps(tasks)).gold == {}
    assert list(read_file("p.json", json.dumps(tasks), gold_worker="ground_truth").gold) == ["t1"]


def test_label_studio_old_and_cloud_layouts():
    results = [result("a", 0, 5, "PER")]
    old = {"id": 1, "data": {"text": TEXT}, "completions": [{"result": results}, {"skipped": True}]}
    assert answers(read_file("ana.json", json.dumps(old))) == [{"ana": [("Mirel", "PER")]}]
    task = {"id": 1, "data": {"text": TEXT}}
    files = {
        str(n): json.dumps({"result": results, "task": task, "completed_by": {"email": who}})
        for n, who in enumerate("ab")
    }
    assert [offsets(unit) for unit in read_files(files)] == [
        {"a": [(0, 5, "PER")], "b": [(0, 5, "PER")]}
    ]


def test_label_studio_html_is_refused():
    item = {"type": "hypertextlabels", "value": {"start": "/p[1]", "startOffset": 0}}
    with pytest.raises(crowdlab.InputError, match="HTML"):
        read_file("p.json", studio([item]))


def test_the_labelling_config_keeps_labels_as_text():
    from xml.etree import ElementTree

    view = ElementTree.fromstring(labelling_config(['<a "b">'], ["of&"]))
    assert [tag.get("value") for tag in view.iterfind("*/*")] == ['<a "b">', "of&"]


def test_doccano_layouts():
    entities = [
        {"id": n, "start_offset": s["start"], "end_offset": s["end"], "label": "PER"}
        for n, s in ((7, MIREL), (8, OSSIN))
    ]
    line = {
        "id": 1,
        "text": TEXT,
        "entities": entities,
        "relations": [{"from_id": 8, "to_id": 7, "type": "met"}],
    }
    assert links_of(read_file("ana.jsonl", as_lines([line]))) == [("met", "Ossin", "Mirel")]
    assert answers(
        read_file("ana.jsonl", as_lines([{"id": 1, "data": TEXT, "label": [[0, 5, "PER"]]}]))
    ) == [{"ana": [("Mirel", "PER")]}]
    old = [
        {
            "id": n,
            "text": f"{TEXT} {n}",
            "annotations": [{"label": 3, "start_offset": 0, "end_offset": 5, "user": n}],
        }
        for n in (1, 2)
    ]
    assert answers(read_file("all.jsonl", as_lines(old), label_names={3: "PER"})) == [
        {"1": [("Mirel", "PER")]},
        {"2": [("Mirel", "PER")]},
    ]


def task(spans, **more):
    return {"text": TEXT, "_input_hash": 5, "answer": "accept", "spans": spans} | more


def test_a_prodigy_review_is_gold_and_its_versions_count_once():
    versions = [task([MIREL], sessions=["x-ana", "x-ben"]), task([OSSIN], sessions=["x-cy"])]
    review = as_lines([task([MIREL, OSSIN], _view_id="review", versions=versions)])
    (unit,) = read_file("review.jsonl", review)
    assert (list(offsets(unit)), len(unit.gold.spans)) == (["x-ana", "x-ben", "x-cy"], 2)
    (unit,) = read_files({"review.jsonl": review, "ana.jsonl": as_lines([task([MIREL])])})
    assert (list(offsets(unit)), len(unit.gold.spans)) == (["ana"], 2)


def test_prodigy_sessions_in_one_file_need_no_hash():
    lines = ({"text": TEXT, "spans": [MIREL], "_annotator_id": who} for who in ("x-ana", "x-ben"))
    assert [list(each) for each in answers(read_file("a.jsonl", as_lines(lines)))] == [
        ["x-ana", "x-ben"]
    ]


def test_prodigy_binary_decisions_make_one_answer():
    place = {"start": 19, "end": 25, "label": "PER"}
    lines = [
        task([span], _view_id="ner", answer=a)
        for span, a in ((place, "reject"), (MIREL, "accept"), (OSSIN, "accept"))
    ]
    assert answers(read_file("ana.jsonl", as_lines(lines))) == [
        {"ana": [("Mirel", "PER"), ("Ossin", "PER")]}
    ]


def test_prodigy_sittings_that_repeat_the_texts_are_ambiguous():
    sittings = ("2024-01-01_10-00-00", "2024-01-02_10-00-00")
    lines = as_lines(
        task([MIREL], text=f"{TEXT} {n}", _annotator_id=each) for each in sittings for n in range(3)
    )
    with pytest.raises(crowdlab.InputError, match="--workers-from"):
        read_file("merged.jsonl", lines)
    assert read_file("merged.jsonl", lines, workers_from="ids").workers == sittings
    assert read_file("merged.jsonl", lines, workers_from="file").workers == ("merged",)


def test_brat_fragments_events_and_relations():
    standoff = (
        "T1\tDRUG 0 7;14 15\tvitamin D\nT2\tUSE 16 28\thelps bones\nT3\tDRUG 0 9\tvitamin B\n"
        "T4\tUSE 16 21;22 27\thelps bones\nE1\tUSE:T4 Agent:T3\nR1\twith Arg2:T1 Arg1:E1\t\n"
        "*\tEquiv T1 T3\nA1\tSure T1\n#1\tAnnotatorNotes T1\tcheck\n"
    )
    corpus = read_files({"ana/n.txt": "vitamin B and D helps\nbones\n", "ana/n.ann": standoff})
    assert [span.ranges for span in corpus[0].judgments[0].spans] == [
        ((0, 9),),
        ((0, 7), (14, 15)),
        ((16, 27),),
    ]
    assert links_of(corpus) == [
        ("Agent", "helps\nbones", "vitamin B"),
        ("with", "helps\nbones", "vitamin D"),
        ("Equiv", "vitamin D", "vitamin B"),
    ]


@pytest.mark.parametrize("start", [0, 1])
def test_brat_offsets_may_or_may_not_count_a_byte_order_mark(start):
    files = {"ana/n.txt": "\ufeffMirel ran", "ana/n.ann": f"T1\tPER {start} {start + 5}\tMirel\n"}
    assert answers(read_files(files)) == [{"ana": [("Mirel", "PER")]}]


TSV = r"""#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=webanno.custom.Name|sure|kind
#T_RL=webanno.custom.Tie|label|BT_webanno.custom.Name


#Text=🎉 Velmora Labs
#Text=hired anti-Ossin
1-1→0-2→🎉→X→_→_→_→_
1-2→3-10→Velmora→N→true[1]|false[2]→ORG[1]|OWN\_BRAND[2]→_→_
1-3→11-15→Labs→N→true[1]→ORG[1]→_→_
1-4→16-21→hired→V→_→_→_→_
1-5→22-32→anti-Ossin→N→_→_→_→_
1-5.1→27-32→Ossin→_→true→PER→hires→1-2[1_0]

#Sentence.id=2
#Text=Ana Ben
2-1→35-38→Ana→N→true→PER→_→_
2-2→39-42→Ben→N→true→PER→knows→2-1
""".replace("→", "\t")


def test_webanno_stacks_subtokens_and_relations():
    corpus = read_file("ana.tsv", TSV)
    assert corpus[0].text == "🎉 Velmora Labs\nhired anti-Ossin   Ana Ben"
    assert marked(corpus[0], corpus[0].judgments[0]) == [
        ("Velmora", "OWN_BRAND"),
        ("Velmora Labs", "ORG"),
        *((name, "PER") for name in ("Ossin", "Ana", "Ben")),
    ]
    assert links_of(corpus) == [("hires", "Velmora Labs", "Ossin"), ("knows", "Ana", "Ben")]
    assert corpus.words(0)[4:6] == ["anti-", "Ossin"]
    assert corpus.report.count("layer 'POS'") == 7
    assert read_file("ana.tsv", TSV, layers="pos").labels == ("N", "V", "X")
    assert read_file("ana.tsv", TSV, layers="Name:sure").labels == ("false", "true")


@pytest.mark.parametrize("suffix", ["xmi", "json"])
def test_a_cas_written_by_cassis(suffix):
    import cassis

    types = cassis.TypeSystem()
    name, tie = (types.create_type(f"webanno.custom.{each}") for each in ("Name", "Tie"))
    for kind, feature in ((name, "kind"), (tie, "label")):
        types.create_feature(kind, feature, "uima.cas.String")
    for side in ("Governor", "Dependent"):
        types.create_feature(tie, side, name)
    cas = cassis.Cas(types, sofa_string=f"🎉 {TEXT}")
    mirel, ossin = name(begin=2, end=7, kind="PER"), name(begin=12, end=17, kind="PER")
    cas.add_all([mirel, ossin, tie(begin=12, end=17, Governor=mirel, Dependent=ossin, label="met")])
    inner = {f"ana.{suffix}": getattr(cas, f"to_{suffix}")(), "TypeSystem.xml": types.to_xml()}
    corpus = read_files({"exportedproject.json": "{}", "annotation/n.txt/x1.zip": as_zip(inner)})
    assert (corpus.workers, corpus[0].id) == (("ana",), "n.txt")
    assert links_of(corpus) == [("met", "Mirel", "Ossin")]


def test_inception_curation_is_gold():
    (unit,) = read_files(inception([("n", TEXT, {"ana": [], "CURATION_USER": [(0, 5, "PER")]})]))
    assert (offsets(unit), marked(unit, unit.gold)) == ({"ana": []}, [("Mirel", "PER")])


def test_an_inception_backup_without_a_readable_format_says_how_to_export():
    with pytest.raises(crowdlab.InputError, match="secondary format"):
        read_files({"exportedproject.json": "{}", "annotation_ser/n/ana.ser": b"\xac\xed\0"})


@pytest.mark.parametrize(
    "responses, warned",
    [
        (
            {
                "names": [{"value": [MIREL], "user_id": "ana"}],
                "mood": [{"value": "calm", "user_id": "ana"}],
            },
            1,
        ),
        ([{"user_id": "ana", "status": "submitted", "values": {"names": {"value": [MIREL]}}}], 0),
    ],
)
def test_argilla_nested_and_version_1(responses, warned):
    record = {"id": "r", "fields": {"hint": "Find", "story": TEXT}, "responses": responses}
    corpus = read_file("records.json", json.dumps([record]))
    assert answers(corpus) == [{"ana": [("Mirel", "PER")]}]
    assert corpus.report.count("without response statuses") == warned


def test_argilla_submitted_without_spans_is_marked_nothing():
    responses = {
        "names": [{"value": [MIREL], "user_id": "ana"}],
        "mood": [{"value": "calm", "user_id": "ben"}],
    }
    record = {"id": "r", "fields": {"text": TEXT}, "responses": responses}
    assert answers(read_file("r.json", json.dumps([record])))[0]["ben"] == []


def batch(inputs, rows, column="Answer.w.entities"):
    spans = json.dumps([{"startOffset": 0, "endOffset": 5, "label": "PER"}])
    return as_csv(
        [["HITId", "WorkerId", *inputs, column], *([n, *row, spans] for n, row in enumerate(rows))]
    )


def test_an_mturk_item_is_its_text_with_its_query():
    rows = [
        ("ana", 1, "Who is it?", TEXT),
        ("ben", 2, "Who is it?", TEXT),
        ("ana", 3, "Where is it?", TEXT),
    ]
    content = batch(["Input.row", "Input.query", "Input.passage"], rows)
    assert [list(each) for each in answers(read_file("b.csv", content))] == [
        ["ana", "ben"],
        ["ana"],
    ]
    assert len(read_file("b.csv", content, match_by="text")) == 1


def test_two_fields_that_fit_alike_are_ambiguous():
    content = batch(["Input.left", "Input.right"], [("ana", "Mirel ran", "Ossin sat")])
    with pytest.raises(
        crowdlab.InputError, match=r"'Input.left' and 'Input.right'.*--columns text="
    ):
        read_file("b.csv", content)
    assert read_file("b.csv", content, columns={"text": "Input.right"})[0].text == "Ossin sat"


def test_crowdlabs_own_mturk_batch_is_unescaped():
    (unit,) = read_file(
        "b.csv",
        batch(["Input.id_html", "Input.text_html"], [("ana", "a&amp;b", "Mirel &lt;3 &#127881;")]),
    )
    assert (unit.id, unit.text) == ("a&b", "Mirel <3 🎉")


def test_half_an_emoji_in_a_stored_text(tmp_path):
    content = json.dumps(task([{"start": 0, "end": 5, "label": "PER"}], text="Mirel \ud83c"))
    crowdlab.write(read_file("ana.jsonl", content), tmp_path / "out.jsonl")
    assert crowdlab.read(tmp_path / "out.jsonl")[0].text == "Mirel \ufffd"


def test_a_tools_rare_slip_is_left_out_and_a_common_one_stops_the_read():
    good = [(str(n), f"{TEXT} {n}", {"ana": [(0, 5, "PER")]}) for n in range(120)]
    bad = [("x", TEXT, {"ana": [(19, 90, "LOC")]})]
    assert read_as("doccano", good + bad).report.count("do not fit") == 1
    for kind, tasks in (("doccano", good[:5] + bad), ("table", good + bad)):
        with pytest.raises(crowdlab.InputError, match=r"line \d+: the span 19-90.*--skip-invalid"):
            read_as(kind, tasks)
        assert read_as(kind, tasks, skip_invalid=True).report.count("do not fit") == 1


def test_a_tweets_author_in_doccanos_metadata_is_no_annotator():
    line = {"id": 1, "text": TEXT, "user": "poster", "label": [[0, 5, "PER"]]}
    assert read_file("ana.jsonl", as_lines([line])).workers == ("ana",)
    assert read_file("all.jsonl", as_lines([line | {"annotator": "ben"}])).workers == ("ben",)


def test_an_mturk_item_that_is_run_again_in_a_second_batch():
    first, second = (batch(["Input.text"], [(w, TEXT) for w in each]) for each in ("ab", "bc"))
    corpus = read_files({"1.csv": first, "2.csv": second.replace("\n0,", "\n7,")})
    assert [list(each) for each in answers(corpus)] == [["a", "b", "c"]]


def test_a_brat_span_whose_stored_text_runs_over_a_line():
    files = {"ana/n.txt": "Velmora\nMedical won", "ana/n.ann": "T1\tORG 0 15\tVelmora\nMedical\n"}
    corpus = read_files(files)
    assert answers(corpus) == [{"ana": [("Velmora\nMedical", "ORG")]}]
    assert corpus.report.count("stored text") == 0


@pytest.mark.parametrize("kind", ["table", "mturk", "doccano"])
@pytest.mark.parametrize(
    "text, end", [("北京，市很大啊。", 6), ("Zoë walked", 5), ("Mirels hat", 5)]
)
def test_a_span_inside_a_word_is_not_moved_by_chance(kind, text, end):
    corpus = read_as(kind, [("1", text, {"ana": [(0, end, "X")]})])
    assert offsets(corpus[0]) == {"ana": [(0, end, "X")]}
