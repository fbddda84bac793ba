"""Who made each answer, where ids are missing or mean nothing outside their file."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize
from urllib.parse import unquote

from crowdlab.core.records import GOLD
from crowdlab.io.assemble.paths import read_paths
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.job import Job
from crowdlab.io.raw import Answer, Export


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
    if len(set().union(*ids.values())) > 1:
        numbered = (e for e in votes if e.format.local_ids and all(map(str.isdigit, ids[e])))
        votes = {export: votes[export] for export in numbered}
    if not _recur(votes, ids):
        return
    names = read_paths(list(votes), None)
    for export, name in zip(votes, names, strict=True):
        what = "files whose worker ids recur in others, told apart by file (--workers-from ids)"
        job.report.note("assumed", what, f"{export.file.name}: {min(ids[export])!r}")
        several = len(ids[export]) > 1
        for _, answer in export.answers():
            answer.worker = f"{name.person}/{answer.worker}" if several else name.person


def _recur(votes: dict[Export, list[tuple[str, Answer]]], ids: dict[Export, set[str]]) -> bool:
    """Whether most of the texts that files share were answered under one id in several of them.
    A second export of a team's project repeats each answer with its time, and does not count."""
    occasions = {
        (text, answer.worker, (len(ids[export]) > 1 and answer.time) or export)
        for export, found in votes.items()
        for text, answer in found
    }
    repeats = Counter((text, worker) for text, worker, _ in occasions)
    files = Counter(text for found in votes.values() for text in {text for text, _ in found})
    clashing = {text for (text, _), count in repeats.items() if count > 1}
    return len(clashing) > sum(count > 1 for count in files.values()) / 2


def _name_from_paths(exports: Sequence[Export], choice: str | None, job: Job) -> None:
    nameless = [each for each in exports if any(a.worker is None for _, a in each.answers())]
    names = read_paths(nameless, choice) if nameless else []
    for export, name in zip(nameless, names, strict=True):
        answers = [(record, answer) for record, answer in export.answers() if not answer.worker]
        for record, answer in answers:
            answer.worker = name.person
            if export.format.document_files:
                record.id = unquote(name.document)
        voted = any(not (answer.gold or answer.status) for _, answer in answers)
        if voted and choice not in ("file", "folder"):
            what = "files whose worker is named after the file or its folder (--workers-from)"
            job.report.note("assumed", what, f"{export.file.name} is {name.person!r}")
