"""Small invented exports, laid out as each tool lays them out and without crowdlab's writers.

A task is `(id, text, {worker: answer})`. An answer lists `(start, end, label)` or
`(start, end, label, stored text)` in the tool's own offsets, or is `Unsent(status, spans)`.
"""

import csv
import io
import json
import re
import zipfile
from typing import NamedTuple

import crowdlab
from crowdlab.io import Upload


class Unsent(NamedTuple):
    status: str
    spans: tuple = ()


def _parts(answer):
    return (answer.status, answer.spans) if isinstance(answer, Unsent) else (None, answer)


def _by_worker(tasks):
    workers = dict.fromkeys(worker for _, _, answers in tasks for worker in answers)
    return {w: [(key, text, a[w]) for key, text, a in tasks if w in a] for w in workers}


def _objects(spans, start="start", end="end", stored=True):
    return [
        {start: s[0], end: s[1], "label": s[2], **({"text": s[3]} if s[3:] and stored else {})}
        for s in spans
    ]


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def as_zip(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def jsonl(tasks):
    records = [
        {
            "id": key,
            "text": text,
            "annotations": [{"worker": w, "spans": _objects(a)} for w, a in answers.items()],
        }
        for key, text, answers in tasks
    ]
    return {"units.jsonl": as_lines(records)}


def _studio_values(spans):
    return [
        {"start": s[0], "end": s[1], "labels": [s[2]] if s[2] else []}
        | ({"text": s[3]} if s[3:] else {})
        for s in spans
    ]


def label_studio(tasks):
    def annotation(worker, answer):
        status, spans = _parts(answer)
        result = [
            {"id": f"r{n}", "type": "labels", "from_name": "label", "to_name": "text", "value": v}
            for n, v in enumerate(_studio_values(spans))
        ]
        return {
            "completed_by": int(worker) if worker.isdigit() else {"id": 1, "email": worker},
            "result": result,
            "was_cancelled": status == "skipped",
            "last_action": "rejected" if status == "rejected" else "submitted",
        }

    records = [
        {"id": key, "data": {"body": text}, "annotations": [annotation(*a) for a in given.items()]}
        for key, text, given in tasks
    ]
    return {"project.json": json.dumps(records, indent=1, ensure_ascii=False)}


def _studio_flat(tasks):
    return [
        {"id": key, "text": text, "label": _studio_values(a), "annotator": w, "annotation_id": n}
        for key, text, answers in tasks
        for n, (w, a) in enumerate(answers.items())
    ]


def label_studio_min(tasks):
    rows = [{k: v for k, v in row.items() if v != []} for row in _studio_flat(tasks)]
    return {"project.json": json.dumps(rows)}


def label_studio_csv(tasks):
    flat = [
        r | {"label": json.dumps(r["label"]) if r["label"] else ""} for r in _studio_flat(tasks)
    ]
    return {"project.csv": as_csv([flat[0], *(row.values() for row in flat)])}


def doccano(tasks):
    return {
        f"{worker}.jsonl": as_lines(
            {"id": key, "text": text, "label": [list(s[:3]) for s in spans], "Comments": []}
            for key, text, spans in own
        )
        for worker, own in _by_worker(tasks).items()
    }


def prodigy(tasks):
    def line(key, text, answer):
        status, spans = _parts(answer)
        verdict = {"skipped": "ignore", "rejected": "reject", None: "accept"}[status]
        task = {"text": text, "_input_hash": key, "_view_id": "ner_manual", "answer": verdict}
        return task | ({"spans": _objects(spans)} if spans else {})

    return {
        f"{worker}.jsonl": as_lines(line(*each) for each in own)
        for worker, own in _by_worker(tasks).items()
    }


def brat(tasks):
    files = {}
    for worker, own in _by_worker(tasks).items():
        for key, text, spans in own:
            files[f"{worker}/{key}.txt"] = text
            files[f"{worker}/{key}.ann"] = "".join(
                f"T{n}\t{s[2]} {s[0]} {s[1]}\t{s[3] if s[3:] else text[s[0] : s[1]]}\n"
                for n, s in enumerate(spans, 1)
            )
    return files


def argilla(tasks):
    def record(key, text, answers):
        statuses, spans = zip(*map(_parts, answers.values()), strict=True)
        words = {"skipped": "discarded", None: "submitted"}
        return {
            "id": key,
            "status": "completed",
            "passage": text,
            "names.responses": [_objects(each, stored=False) for each in spans],
            "names.responses.users": list(answers),
            "names.responses.status": [words.get(status, status) for status in statuses],
        }

    return {"records.json": json.dumps([record(*task) for task in tasks])}


def _form(spans):
    return {"names": {"entities": _objects(spans, "startOffset", "endOffset", stored=False)}}


def mturk(tasks):
    rows = [["HITId", "WorkerId", "AssignmentStatus", "Input.snippet", "Answer.taskAnswers"]]
    for key, text, answers in tasks:
        for worker, answer in answers.items():
            status, spans = _parts(answer)
            rows.append(
                [key, worker, (status or "submitted").title(), text, json.dumps([_form(spans)])]
            )
    return {"Batch_1.csv": as_csv(rows)}


def sagemaker(tasks):
    records = [
        {
            "datasetObjectId": key,
            "dataObject": {"content": text},
            "annotations": [
                {"workerId": worker, "annotationData": {"content": json.dumps(_form(spans))}}
                for worker, spans in answers.items()
            ],
        }
        for key, text, answers in tasks
    ]
    return {"payload.json": json.dumps(records)}


def table(tasks):
    rows = [["id", "text", "worker", "start", "end", "label", "span", "status"]]
    for key, text, answers in tasks:
        for worker, answer in answers.items():
            status, spans = _parts(answer)
            rows += [[key, text, worker, *(*s, "", "", "", "")[:4], status] for s in spans or [()]]
    return {"spans.csv": as_csv(rows)}


def _covering(spans, word):
    return [(n, s) for n, s in enumerate(spans, 1) if s[0] < word.end() and word.start() < s[1]]


def conll(tasks):
    def line(word, spans):
        tags = [f"{'BI'[s[0] < word.start()]}-{s[2]}" for _, s in _covering(spans, word)]
        return f"{word[0]}\t{tags[0] if tags else 'O'}\n"

    return {
        f"{worker}.conll": "\n".join(
            "".join(line(word, spans) for word in re.finditer(r"\S+", text))
            for _, text, spans in own
        )
        for worker, own in _by_worker(tasks).items()
    }


def _units(text, offset):
    return len(text[:offset].encode("utf-16-le")) // 2


def webanno_tsv(text, spans):
    """Takes code points, and writes UTF-16."""
    lines = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=webanno.custom.Name|value", "", "", f"#Text={text}"]
    for number, word in enumerate(re.finditer(r"\S+", text), 1):
        cell = "|".join(f"{s[2] or '*'}[{n}]" for n, s in _covering(spans, word)) or "_"
        place = f"{_units(text, word.start())}-{_units(text, word.end())}"
        lines.append(f"1-{number}\t{place}\t{word[0]}\t{cell}\t")
    return "\n".join(lines) + "\n"


def xmi(text, spans):
    """Takes code points, and writes UTF-16."""
    names = "".join(
        f'<ner:NamedEntity xmi:id="{n}" sofa="1" begin="{_units(text, s[0])}" '
        f'end="{_units(text, s[1])}" value="{s[2] or ""}"/>\n'
        for n, s in enumerate(spans, 2)
    )
    members = " ".join(str(n) for n in range(2, len(spans) + 2))
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" '
        'xmlns:cas="http:///uima/cas.ecore" xmi:version="2.0" '
        'xmlns:ner="http:///de/tudarmstadt/ukp/dkpro/core/api/ner/type.ecore">\n'
        f'<cas:NULL xmi:id="0"/>\n{names}<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" '
        f'mimeType="text" sofaString="{text}"/>\n<cas:View sofa="1" members="{members}"/>\n'
        "</xmi:XMI>"
    )


def inception(tasks, document=webanno_tsv, suffix="tsv"):
    files, states = {}, []
    for key, text, answers in tasks:
        files[f"source/{key}"] = text
        files[f"annotation/{key}/INITIAL_CAS.{suffix}"] = document(text, [])
        for worker, answer in answers.items():
            status, spans = _parts(answer)
            folder = "curation" if worker == "CURATION_USER" else "annotation"
            files[f"{folder}/{key}/{worker}.{suffix}"] = document(text, spans)
            state = {"unfinished": "IN_PROGRESS", "skipped": "IGNORE", None: "FINISHED"}[status]
            states.append({"name": key, "user": worker, "state": state})
    files["exportedproject1.json"] = json.dumps({"annotation_documents": states})
    return {"project.zip": as_zip(files)}


def inception_xmi(tasks):
    return inception(tasks, xmi, "xmi")


BUILDERS = {
    builder.__name__: builder
    for builder in (
        *(jsonl, label_studio, label_studio_min, label_studio_csv, doccano, prodigy, brat),
        *(argilla, mturk, sagemaker, table, conll, inception, inception_xmi),
    )
}

STORY = [
    (
        "t1",
        "Mirel met Ossin in Tärnby",
        {"ana": [(0, 5, "PER"), (19, 25, "LOC")], "ben": [(0, 5, "PER")]},
    ),
    (
        "t2",
        "Velmora Labs hired nobody",
        {"ana": [], "ben": [(0, 12, "ORG")], "cy": [(0, 7, "ORG")]},
    ),
]
STORY_ANSWERS = [
    {"ana": [("Mirel", "PER"), ("Tärnby", "LOC")], "ben": [("Mirel", "PER")]},
    {"ana": [], "ben": [("Velmora Labs", "ORG")], "cy": [("Velmora", "ORG")]},
]


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def read_files(files, **options):
    """Read `{name: text or bytes}` as one zipped folder."""
    return crowdlab.read(Upload("export.zip", as_zip(files)), **options)


def read_file(name, content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return crowdlab.read(Upload(name, data), **options)


def read_as(kind, tasks, **options):
    return read_files(BUILDERS[kind](tasks), **options)


def marked(unit, judgment):
    return [(span.covered(unit.text), span.label) for span in judgment.spans]


def answers(corpus):
    """For each unit, what each worker marked, as (words, label)."""
    return [{each.worker: marked(unit, each) for each in unit.judgments} for unit in corpus]


def offsets(unit):
    return {j.worker: [(s.start, s.end, s.label) for s in j.spans] for j in unit.judgments}


def linked(unit, judgment):
    return [
        (label, a.covered(unit.text), b.covered(unit.text)) for label, a, b in judgment.linked()
    ]


def unexplained_spans(corpus):
    """The spans that the files held but neither the corpus nor the report's notes account for."""
    report = corpus.report
    kept = report.counts["spans"] + sum(map(len, corpus.gold.values()))
    return report.totals()["spans"] - kept - sum(note.spans for note in report.notes)
