"""Who made each answer, where ids are missing or mean nothing outside their file."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize
from urllib.parse import unquote

from crowdlab.io.assemble.paths import read_paths
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.job import Job
from crowdlab.io.raw import Answer, Export
from crowdlab.records import GOLD


def name_workers(exports: Sequence[Export], job: Job) -> None:
    inputs = [export for export in exports if not export.reference]
    choice = job.options.workers_from
    if choice in ("file", "folder"):
        for _, answer in (pair for export in inputs for pair in export.answers()):
            answer.worker = answer.worker if answer.copy else None
    elif choice is None and len(inputs) > 1:
        _distrust_local_ids(inputs, job)
    for documents in (True, False):
        _name_from_paths([e for e in inputs if e.format.document_files == documents], choice, job)
    for export in exports:
        for record, answer in export.answers():
            if export.reference and export.format.document_files:
                record.id = record.id or unquote(export.file.stem)
            worker = answer.worker or GOLD
            if answer.judgment is None:  # macOS stores a file name's accents apart
                worker = normalize("NFC", worker)
            answer.worker = job.options.worker_names.get(worker, worker)


def _votes(export: Export) -> list[tuple[str, Answer]]:
    votes = ((r, a) for r, a in export.answers() if not (a.gold or a.copy or a.status == "draft"))
    return [(fingerprint(record.text), answer) for record, answer in votes if answer.worker]


def _distrust_local_ids(exports: Sequence[Export], job: Job) -> None:
    """People who each ran their own server are all user 1 in their exports."""
    votes = {export: found for export in exports if (found := _votes(export))}
    ids = {export: {answer.worker or "" for _, answer in found} for export, found in votes.items()}
    everyone = set().union(*ids.values())
    if len(everyone) > 1:
        votes = {
            e: v for e, v in votes.items() if e.format.local_ids and all(map(str.isdigit, ids[e]))
        }
    # Two exports of one project repeat an answer with its time; two people's answers differ in it.
    claims = Counter(
        claim[:2]
        for claim in {
            (text, answer.worker, answer.time if len(ids[export]) > 1 and answer.time else export)
            for export, found in votes.items()
            for text, answer in found
        }
    )
    files = Counter(text for found in votes.values() for text in {text for text, _ in found})
    clashing = {text for (text, _), count in claims.items() if count > 1}
    if len(clashing) <= sum(count > 1 for count in files.values()) / 2:
        return
    names = read_paths(list(votes), None)
    for export, name in zip(votes, names, strict=True):
        what = (
            "files whose worker ids recur in other files, told apart by file (--workers-from ids)"
        )
        job.report.note("assumed", what, f"{export.file.name}: {min(ids[export])!r}")
        for _, answer in export.answers():
            answer.worker = (
                f"{name.person}/{answer.worker}" if len(ids[export]) > 1 else name.person
            )


def _name_from_paths(exports: Sequence[Export], choice: str | None, job: Job) -> None:
    nameless = [each for each in exports if any(a.worker is None for _, a in each.answers())]
    for export, name in zip(
        nameless, read_paths(nameless, choice) if nameless else [], strict=True
    ):
        answers = [(record, answer) for record, answer in export.answers() if not answer.worker]
        for record, answer in answers:
            answer.worker = name.person
            if export.format.document_files:
                record.id = unquote(name.document)
        if choice not in ("file", "folder") and any(
            not a.gold and not a.status for _, a in answers
        ):
            what = "files whose worker is named after the file or its folder (--workers-from)"
            job.report.note("assumed", what, f"{export.file.name} is {name.person!r}")
