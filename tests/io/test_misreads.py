"""Other inputs of the kinds in cases/, and the near misses that must be left as they are."""

import io
import json
import zipfile

import pytest
from exports import (
    STORY,
    STORY_ANSWERS,
    answers,
    as_csv,
    as_lines,
    brat,
    doccano,
    marked,
    read_as,
    read_file,
    read_files,
    save,
    unexplained_spans,
)

import crowdlab
from crowdlab.io import Upload, limits

TEXT = "Mirel Ossin saw Tarnby"
PER, LOC = (0, 11, "PER"), (16, 22, "LOC")
BOTH = [("Mirel Ossin", "PER"), ("Tarnby", "LOC")]
TAGGED = list(zip(TEXT.split(), ["B-PER", "I-PER", "O", "B-LOC"], strict=True))


def lines(pattern):
    return "".join(pattern.format(n=n, w=w, t=t) for n, (w, t) in enumerate(TAGGED, 1))


def conllu(last):
    return "".join(
        f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{last(tag)}\n"
        for n, (word, tag) in enumerate(TAGGED, 1)
    )


def xml_spans(pattern):
    spans = [(*span, TEXT[span[0] : span[1]]) for span in (PER, LOC)]
    return "".join(
        pattern.format(a=a, b=b, z=b - 1, n=b - a, l=label, q=q) for a, b, label, q in spans
    )


PAIR = [TEXT, {"entities": [PER, LOC]}]
ONE_PERSON = {
    "comment of three words.tsv": "# sentence number one\n" + lines("{w}\tX\t{t}\n"),
    "comment with a colon.conll": "# id: 7\n# 12\n" + lines("{w} {t}\n"),
    "declared columns.conllup": "# global.columns = ID FORM NER\n" + lines("{n}\t{w}\t{t}\n"),
    "among misc.conllu": conllu(lambda tag: f"SpaceAfter=No|NER={tag}"),
    "only entities in misc.conllu": conllu(lambda tag: "_" if tag == "O" else f"name={tag}"),
    "eleventh column.txt": conllu(lambda tag: f"_\t{tag}"),
    "no prefix in misc.conllu": conllu(lambda tag: tag[2:] or "O"),
    "numbered in misc.conllu": conllu(lambda tag: f"NE={tag[2:]}_1|A=b" if tag[2:] else "_"),
    "dashes for outside.conll": "Mirel PER\nOssin PER\nsaw -\nTarnby LOC\n. -\n",
    "underscores.txt": lines("{w}_{t} "),
    "displacy.json": json.dumps(
        {"text": TEXT, "ents": [{"start": a, "end": b, "label": x} for a, b, x in (PER, LOC)]}
    ),
    "dataturks.jsonl": as_lines(
        [
            {
                "content": TEXT,
                "annotation": [{"label": [x], "points": [{"text": q}]} for q, x in BOTH],
            }
        ]
    ),
    "label first.jsonl": as_lines([{"text": TEXT, "entities": [pair[::-1] for pair in BOTH]}]),
    "words for keys.jsonl": as_lines([{"text": TEXT, "output": json.dumps(dict(BOTH))}]),
    "numpy arrays.csv": as_csv(
        [
            ["tokens", "tags"],
            [f"array({list(each)}, dtype=object)" for each in zip(*TAGGED, strict=True)],
        ]
    ),
    "retyped text.csv": f"text,quote,label\n{TEXT},Mirel Ossin,PER\n{TEXT}\xa0,Tarnby,LOC\n",
    "empty chunks.conll": lines("{w} NN O {t}\n"),
    "two empty columns.conll": lines("{w} O O {t}\n"),
    "no prefix.conll": "Mirel PER\nOssin PER\nsaw O\nTarnby LOC\n",
    "bars.txt": lines("{w}|{t} "),
    "bars with parts of speech.iob": lines("{w}|NN|{t} "),
    "a bar on each line.txt": lines("{w}|{t}\n"),
    "slashes.txt": lines("{w}/{t} "),
    "token with a space.conll": "Mirel Ossin B-PER\nsaw O\nTarnby B-LOC\n",
    "token with a space.tsv": "Mirel Ossin\tB-PER\nsaw\tO\nTarnby\tB-LOC\n",
    "barred token with a space.iob": "Mirel Ossin|B-PER saw|O Tarnby|B-LOC .|O ?|O\n",
    "numpy strings.csv": as_csv(
        [
            ["tokens", "tags"],
            [
                f"[{', '.join(f'np.str_({w!r})' for w, _ in TAGGED)}]",
                "['B-PER' 'I-PER'\n 'O' 'B-LOC']",
            ],
        ]
    ),
    "numpy spans.csv": as_csv(
        [
            ["text", "spans"],
            [TEXT, "[" + xml_spans("{{'start': {a}, 'end': {b}, 'label': '{l}'}}\n ") + "]"],
        ]
    ),
    "ids first.jsonl": as_lines([{"text": TEXT, "entities": [[7, *PER], [8, *LOC]]}]),
    "classes too.jsonl": as_lines(
        [{"text": TEXT, "entities": [], "label": [PER, LOC], "labels": ["a"]}]
    ),
    "nothing too.jsonl": as_lines([{"text": TEXT, "label": [[-1, -1, "PER"], PER, LOC]}]),
    "pairs.json": json.dumps([PAIR], indent=1),
    "pairs.jsonl": as_lines([PAIR]),
    "annotator tool.json": json.dumps({"classes": ["PER", "LOC"], "annotations": [PAIR, None]}),
    "pairs.py": f"# by ana\nTRAIN_DATA = [\n    {tuple(PAIR)!r},\n]\n",
    "mae.xml": f"<Task><TEXT><![CDATA[{TEXT}]]></TEXT><TAGS>"
    + xml_spans('<{l} id="s{a}" spans="{a}~{b}" text="{q}"/>')
    + "</TAGS></Task>",
    "i2b2.xml": f"<deId><TEXT>{TEXT}</TEXT><TAGS>"
    + xml_spans('<NAME start="{a}" end="{b}" text="{q}" TYPE="{l}"/>')
    + "</TAGS></deId>",
    "gate.xml": '<GateDocument><TextWithNodes><Node id="0"/>Mirel Ossin<Node id="11"/> saw Tarnby'
    + '</TextWithNodes><AnnotationSet><Annotation Type="Token" StartNode="0" EndNode="5"/>'
    + xml_spans('<Annotation Id="{a}" Type="{l}" StartNode="{a}" EndNode="{b}"/>')
    + "</AnnotationSet></GateDocument>",
    "semeval.xml": f'<document><sentence id="s" text="{TEXT}">'
    + xml_spans('<entity charOffset="{a}-{z}" type="{l}" text="{q}"/>')
    + "</sentence></document>",
    "children.xml": f"<docs><doc><text>{TEXT}</text>"
    + xml_spans("<mark><offset>{a}</offset><length>{n}</length><label>{l}</label></mark>")
    + "</doc></docs>",
    "bioc.json": json.dumps(
        {
            "documents": [
                {
                    "id": "d",
                    "passages": [
                        {
                            "offset": 0,
                            "text": text,
                            "annotations": [
                                {
                                    "infons": {"type": label},
                                    "locations": [{"offset": 0, "length": length}],
                                }
                            ],
                        }
                        for text, label, length in (
                            ("Mirel Ossin saw", "PER", 11),
                            ("Tarnby", "LOC", 6),
                        )
                    ],
                }
            ]
        }
    ),
}


@pytest.mark.parametrize("name", ONE_PERSON)
def test_a_layout_gives_one_persons_spans(name):
    corpus = read_file(name, ONE_PERSON[name])
    assert answers(corpus) == [{name.partition(".")[0]: BOTH}]
    assert unexplained_spans(corpus) == 0


@pytest.mark.parametrize(
    "name, content",
    [
        (
            "a.txt.knowtator.xml",
            "<annotations>"
            + xml_spans(
                '<annotation><mention id="m{a}"/><annotator id="1">ana</annotator>'
                '<span start="{a}" end="{b}"/><spannedText>{q}</spannedText></annotation>'
                '<classMention id="m{a}"><mentionClass id="{l}">{q}</mentionClass></classMention>'
            )
            + "</annotations>",
        ),
        (
            "ana/a.task.xml",
            "<data><annotations>"
            + xml_spans("<entity><id>{a}</id><span>{a},{b}</span><type>{l}</type></entity>")
            + "</annotations></data>",
        ),
    ],
)
def test_standoff_xml_beside_its_text(name, content):
    assert answers(read_files({name: content, "a.txt": TEXT})) == [{"ana": BOTH}]


@pytest.mark.parametrize("types", ["ana/types.xml", "TypeSystem.xml", "ana/a.typesystem.xml"])
@pytest.mark.parametrize("given", ["", "ana/a.xmi"])
def test_xmi_finds_its_type_system(types, given, tmp_path):
    import cassis

    system = cassis.TypeSystem()
    kind = system.create_type("org.apache.uima.examples.Name")
    system.create_feature(kind, "value", "uima.cas.String")
    cas = cassis.Cas(system, sofa_string=TEXT)
    cas.add_all(kind(begin=start, end=end, value=label) for start, end, label in (PER, LOC))
    save(tmp_path, {"ana/a.xmi": cas.to_xmi(), types: system.to_xml()})
    assert answers(crowdlab.read(tmp_path / given)) == [{"ana": BOTH}]


def test_parquet_names_its_own_classes():
    import pyarrow as pa
    import pyarrow.parquet as pq

    feature = {"feature": {"names": ["O", "B-PER", "I-PER", "B-LOC"], "_type": "ClassLabel"}}
    about = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
    table = pa.table({"tokens": [TEXT.split()], "ner_tags": [[1, 2, 0, 3]]}, metadata=about)
    pq.write_table(table, file := io.BytesIO())
    assert answers(read_file("ana.parquet", file.getvalue())) == [{"ana": BOTH}]


def test_argillas_flattened_exports():
    import numpy as np
    import pandas as pd

    spans = [dict(zip(("start", "end", "label"), each, strict=True)) for each in (PER, LOC)]
    row = {"id": "r", "text": TEXT, "q.responses": [spans, spans[:1]]}
    row |= {"q.responses.users": ["ana", "ben"], "q.responses.status": ["submitted"] * 2}
    arrays = np.array([np.array(each) for each in row["q.responses"]], object)
    printed = row | {"q.responses": arrays, "q.responses.users": np.array(["ana", "ben"])}
    files = [
        ("a.json", json.dumps({key: [value] for key, value in row.items()})),
        ("a.json", json.dumps({"r": row})),
        ("a.json", pd.DataFrame([row]).to_json()),
        ("a.csv", pd.DataFrame([row]).to_csv()),
        ("a.csv", pd.DataFrame([printed]).to_csv()),
    ]
    for file in files:
        assert answers(read_file(*file)) == [{"ana": BOTH, "ben": BOTH[:1]}]


def test_levels_of_nesting_in_one_file_and_workers_who_disagree():
    nested = (
        "1\tBank\tB-ORG\tO\n2\tTarnby\tI-ORG\tB-LOC\n3\tMill\tB-ORG\tO\n4\tIlsa\tI-ORG\tB-PER\n"
    )
    assert [len(spans) for spans in answers(read_file("a.tsv", nested))[0].values()] == [4]
    assert len(read_file("a.tsv", nested, workers_from="ids").workers) == 2
    assert len(read_file("a.tsv", lines("{w}\t{t}\t{t}\n")).workers) == 2


def test_a_file_without_any_o_is_read_as_the_others_are():
    files = {
        "ana.conll": "Mirel PER\nOssin PER\nran O\n",
        "ben.conll": "Mirel PER\nOssin PER\nran ACT\n",
    }
    assert answers(read_files(files)) == [{"ana": BOTH[:1], "ben": [BOTH[0], ("ran", "ACT")]}]


def test_a_conllu_file_without_entities_among_those_with_some():
    files = {"ana.conllu": conllu(lambda tag: f"NER={tag}"), "ben.conllu": conllu(lambda tag: "_")}
    assert answers(read_files(files)) == [{"ana": BOTH, "ben": []}]
    assert read_file("ben.conllu", files["ben.conllu"]).labels == ("X",)


def test_where_a_blank_means_outside_a_blank_sentence_was_seen():
    content = "Mirel\tB-PER\nran\t_\n\nIt\t_\nrained\t_\n"
    assert answers(read_file("a.conll", content)) == [{"a": [("Mirel", "PER")]}, {"a": []}]
    assert answers(read_file("a.conll", content.replace("ran\t_", "ran\tO")))[1] == {}


@pytest.mark.parametrize("stack", ["I-ORG|B-ORG", "I-ORG+S-ORG"])
def test_stacked_tags_are_nested_spans(stack):
    corpus = read_file("a.conll", f"Friends\tB-ORG\nTarnby\t{stack}\nClub\tI-ORG\nmet\tO\n")
    assert answers(corpus) == [{"a": [("Friends Tarnby Club", "ORG"), ("Tarnby", "ORG")]}]


def test_a_servers_error_is_no_quote():
    replies = {"a": '{"PER": "Mirel"}', "b": '{"error": "saw"}', "c": '{"Ossin": ""}'}
    rows = [{"text": TEXT, "model": who, "output": reply} for who, reply in replies.items()]
    assert answers(read_file("x.jsonl", as_lines(rows))) == [{"a": [("Mirel", "PER")]}]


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


def tasks(who, *spans, count=3):
    return [(str(n), f"{TEXT} {n}", {who: list(spans)}) for n in range(count)]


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


@pytest.mark.parametrize(
    "text, spans, expected",
    [
        ("So Mirel saw Ilsa and Ilsa", [(1, 6, "Mirel"), (20, 24, "Ilsa")], [(3, 8), (22, 26)]),
        ("Ask Mirel", [(40, 45, "Mirel")], [(4, 9)]),
        ("Ask Mirel", [(4, 12, "Mirel")], [(4, 9)]),
        ("Ask Mirel", [(4, 10)], [(4, 9)]),
        ("Ask Mirel Ossin", [(4, 15, "Ossin")], [(4, 15)]),
        ("Mirel or mirel", [(0, 5, "mirel")], [(0, 5)]),
        ("Ilsa or Ilsa or Tenn", [(16, 20, "Ilsa")], [(16, 20)]),
    ],
)
def test_offsets_follow_a_stored_text_only_where_it_leaves_no_doubt(text, spans, expected):
    given = [(start, end, "X", *stored) for start, end, *stored in spans]
    (unit,) = read_as("label_studio", [("t", text, {"ana": given})])
    assert [(span.start, span.end) for span in unit.judgments[0].spans] == expected


@pytest.mark.parametrize("emoji_width", [1, 2])
def test_chinese_with_emoji_in_either_counting(emoji_width):
    start = 4 + emoji_width
    rows = [
        (text, text, {"ana": [(start, start + 3, "X")]})
        for text in ("😭渡船停，太失望，我走了", "🌸风景好，美极了！明天见")
    ]
    assert answers(read_as("doccano", rows)) == [{"ana": [(q, "X")]} for q in ("太失望", "美极了")]


def studio(*results, **more):
    annotation = {"completed_by": 3, "result": results}
    return json.dumps([{"id": 1, "data": {"text": TEXT}, "annotations": [annotation], **more}])


def region(key, span, kind="labels"):
    chosen = [span[2]] if kind == "labels" else [["Any", span[2]]]
    return {"id": key, "type": kind, "value": {"start": span[0], "end": span[1], kind: chosen}}


def test_label_studios_taxonomies_two_way_relations_and_drafts():
    both_ways = {
        "type": "relation",
        "from_id": "a",
        "to_id": "b",
        "direction": "bi",
        "labels": ["r"],
    }
    results = [
        region("a", PER),
        region("a", (0, 11, "Detail"), "taxonomy"),
        region("b", LOC, "taxonomy"),
    ]
    draft = {"user": "c@example.org", "created_username": "Cy c@example.org, 4", "result": []}
    (unit,) = corpus = read_file(
        "a.json", studio(*results, both_ways, drafts=[draft]), keep="draft"
    )
    assert answers(corpus) == [{"3": BOTH, "4": []}]
    assert [(link.head, link.tail) for link in unit.judgments[0].links] == [(0, 1), (1, 0)]
    assert read_as("label_studio_min", STORY).report.count("no relations") == 1


def test_neighbouring_mentions_of_a_chain_stay_apart():
    rows = ["1-1\t0-5\tMirel\tP[1]\t*->1-1", "1-2\t6-9\ther\tP[1]\t*->1-2"]
    head = (
        "#FORMAT=WebAnno TSV 3.3\n#T_CH=a.Link|referenceType|referenceRelation\n\n#Text=Mirel her\n"
    )
    corpus = read_file("a/n.tsv", head + "\n".join(rows))
    assert answers(corpus) == [{"a": [("Mirel", "P"), ("her", "P")]}]
    assert corpus.report.count("without their chains") == 1


def table(*rows, more="id"):
    return as_csv(
        [[more, "text", "worker", "start", "end", "label"], *([k, TEXT, w, *s] for k, w, s in rows)]
    )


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


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.jsonl", as_lines([{"id": 1, "text": TEXT, "votes": {"ana": [PER]}}]), "'votes'"),
        ("a.csv", as_csv([["text", "marks"], [TEXT, json.dumps([PER])]]), "'marks'"),
        ("a.conll", "-DOCSTART- -X- O\n" + (lines("{w} -X- _ {t}\n") + "\n") * 2, "as JSON"),
        ("a.csv", "tokens,tags\n['a' ... 'z'],['O' ... 'O']\n", "cut this list short"),
        ("a.conll", "Mirel B-PER Ossin I-PER\nran O\nfar O\n", "line 1: expected 2"),
        ("a.conll", "word O " * 60_000, f"limit is {limits.COLUMNS:,}"),
        ("a.json", "[" * 5000 + "]" * 5000, "deeper than the limit"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a start="0" end="1"/>', "entities"),
        (
            "a.jsonl",
            as_lines(
                [
                    {
                        "id": 1,
                        "text": "a",
                        "spans": [{"start": 0, "end": 1, "label": "X", "confidence": -1}],
                    }
                ]
            ),
            "line 1.*from 0 to 1",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_refused_with_the_cause(name, content, message):
    with pytest.raises(crowdlab.InputError, match=f"^{name}.*{message}"):
        read_file(name, content)


@pytest.mark.parametrize(
    "name, content, words",
    [
        ("a.csv", f"text,Anfang,Ende\n{TEXT},0,5\n", "texts but no annotations"),
        ("a.txt", "[Mirel]PER saw [Tarnby]LOC today.", "seems to hold annotations"),
        ("a.txt", "7|t|Mirel ran.\n7\t0\t5\tMirel\tPER\t-\n", "seems to hold annotations"),
        ("a.txt", "The DT\ndog NN\nran VB\n", "Every token is a span"),
        ("a.txt", "# word level tags\n" + lines("{w} {t} {t}\n"), "words of a comment"),
        ("a.csv", f"text,start,end,label,confidence\n{TEXT},0,5,X,-2\n", "negative confidence"),
    ],
)
def test_a_doubtful_result_is_reported(name, content, words):
    assert read_file(name, content).report.count(words) == 1
    assert read_files(brat(STORY)).report.count(words) == 0


@pytest.mark.parametrize("opener", ["[", "[a ", "<X>a "])
def test_marks_after_many_that_never_close(opener):
    corpus = read_file("a.txt", opener * 20_000 + " [Mirel](PER) ran</Y>")
    assert answers(corpus) == [{"a": [("Mirel", "PER")]}]


def test_blank_rows_take_no_room_and_a_sheet_has_a_limit():
    from crowdlab.io.files import walk

    (file,) = walk([Upload("a.csv", (table(("1", "ana", PER)) + ",,\n\n" * 5000).encode())])
    assert len(file.grid) == 3
    with zipfile.ZipFile(book := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", "<row/>" * (limits.SHEET_ROWS + 1))
    with pytest.raises(crowdlab.InputError, match="limit of 1,048,576 rows"):
        read_file("a.xlsx", book.getvalue())


@pytest.mark.parametrize("column", ["pmid", "meta.pmid"])
def test_prodigy_takes_its_ids_from_a_named_field(column):
    row = {"text": TEXT, "_input_hash": 5, "meta": {"pmid": 77}, "answer": "accept"}
    assert read_file("a.jsonl", as_lines([row]), columns={"id": column})[0].id == "77"
