"""Which answers are votes, which are gold, and which are left out."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD
from crowdlab.io.assemble.paths import relative_paths
from crowdlab.io.formats.label_studio import GROUND_TRUTH
from crowdlab.io.intake.columns import plain
from crowdlab.io.job import Job
from crowdlab.io.lines import earlier
from crowdlab.io.raw import Answer, Export, Record

_GOLD_NAMES = ("gold", "goldstandard", "curationuser")
_LEFT_OUT = {
    "draft": "drafts",
    "skipped": "skipped or cancelled answers",
    "rejected": "rejected answers",
    "unfinished": "unfinished answers",
}


class _Found(NamedTuple):
    export: Export
    record: Record
    answer: Answer


def _all(exports: Iterable[Export]) -> list[_Found]:
    return [_Found(export, *pair) for export in exports for pair in export.answers()]


def count_found(exports: Sequence[Export], job: Job) -> None:
    for export, _, answer in _all(exports):
        if _is_counted(answer, job):
            name = GOLD if answer.gold or export.reference else answer.worker or ""
            counts = job.report.found[name]
            counts["judgments"] += len(sizes := _sizes(answer))
            counts["spans"] += sum(sizes)
            counts["links"] += len(answer.judgment.links if answer.judgment else answer.relations)


def _sizes(answer: Answer) -> list[int]:
    """The spans in an answer, and in each earlier one that it carries."""
    history = earlier(answer.judgment) if answer.judgment else []
    return [answer.size, *(len(each["spans"]) for each in history)]


def _is_counted(answer: Answer, job: Job) -> bool:
    return answer.status != "draft" or "draft" in job.options.keep


def find_gold(exports: Sequence[Export], job: Job) -> None:
    inputs = [export for export in exports if not export.reference]
    named = job.options.gold_worker
    if "gold" in job.options.keep:
        for *_, answer in _all(inputs):
            answer.gold = False
    else:
        for export, path in zip(inputs, relative_paths(inputs), strict=True):
            among_others = len(inputs) > 1 or export.format.document_files
            _gold_by_name(export, path[1:] if among_others else (), job)
    flagged = named == GROUND_TRUTH and any(answer.gold for *_, answer in _all(exports))
    if named and not flagged:
        found = _of_worker(named, _all(exports), "--gold-worker")
        for *_, answer in [each for each in found if each.export.reference] or found:
            answer.gold = True
    _narrow_to_gold(_all(export for export in exports if export.reference), job)


def _gold_by_name(export: Export, path: Sequence[str], job: Job) -> None:
    """Gold is in a file or folder so named among others, or is by a worker so named. A worker in
    crowdlab's own format is always a worker, since that format has a place for gold."""
    found = _all([export])
    if any(plain(part) in _GOLD_NAMES for part in path):
        _narrow_to_gold(found, job)
    for _, record, answer in found:
        is_own_worker = answer.judgment is not None and answer.judgment.worker == answer.worker
        answer.gold |= not is_own_worker and plain(answer.worker) in _GOLD_NAMES
        if answer.gold and not answer.left_out and not (is_own_worker and answer.worker == GOLD):
            what = "answers that are curated, reviewed or named gold, read as gold (--keep gold)"
            job.report.note("assumed", what, export.where(record))


def _narrow_to_gold(found: list[_Found], job: Job) -> None:
    """Read a source as gold: its own gold layer if it has one, and else its answers."""
    has_layer = any(answer.gold for *_, answer in found)
    for each in found:
        if has_layer and not each.answer.gold:
            _drop(each, "workers' answers beside the gold in a gold file", job)
        each.answer.gold = True


def leave_out(exports: Sequence[Export], job: Job) -> None:
    options = job.options
    for worker in options.drop_workers:
        for each in _of_worker(worker, _all(exports), "--drop-worker"):
            _drop(each, "answers of the workers that you named", job)
    found = _all(exports)
    for each in found:
        if (status := each.answer.status) and status not in options.keep:
            _drop(each, f"{_LEFT_OUT[status]} (--keep {status})", job)
    if "idle" not in options.keep and any(export.format.lists_unread for export in exports):
        _leave_out_idle(_all(exports), job)
    for each in found:
        if each.answer.size or each.answer.gold or each.answer.left_out:
            continue
        if options.empty == "unread":
            _drop(each, "empty answers, read as “did not look”", job)
        else:
            what = "empty answers, read as “marked nothing” (--empty unread)"
            job.report.note("assumed", what, _example(each))


def _leave_out_idle(found: list[_Found], job: Job) -> None:
    active = {a.worker for export, _, a in found if a.size or not export.format.lists_unread}
    idle = [answer for *_, answer in found if answer.worker not in active and not answer.gold]
    if names := sorted({answer.worker or "" for answer in idle}):
        what = "answers of idle accounts, which have no span anywhere (--keep idle)"
        job.report.note("left out", what, ", ".join(map(repr, names)), count=len(idle))
    for answer in idle:
        answer.left_out = True


def _of_worker(worker: str, found: list[_Found], flag: str) -> list[_Found]:
    if own := [each for each in found if each.answer.worker == worker]:
        return own
    workers = sorted({answer.worker or "" for *_, answer in found})
    shown = workers if len(workers) <= 12 else get_close_matches(worker, workers, 5, 0)
    raise InputError(
        f"{flag}: there is no worker {worker!r}. Try one of: {', '.join(map(repr, shown))}."
    )


def _drop(found: _Found, what: str, job: Job) -> None:
    answer = found.answer
    answer.left_out = True
    spans = sum(_sizes(answer)) if _is_counted(answer, job) else 0
    job.report.note("left out", what, _example(found), spans=spans)


def _example(found: _Found) -> str:
    export, record, answer = found
    return f"{export.where(record)}, by {answer.worker!r}"
