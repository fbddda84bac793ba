"""Which answers are votes, which are gold, and which are left out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from crowdlab.errors import InputError
from crowdlab.io.assemble.paths import relative_paths
from crowdlab.io.intake.columns import plain
from crowdlab.io.job import Job
from crowdlab.io.lines import earlier
from crowdlab.io.raw import Answer, Export, Record
from crowdlab.records import GOLD

_GOLD_NAMES = ("gold", "goldstandard")
_LEFT_OUT = {
    "draft": "drafts",
    "skipped": "skipped or cancelled answers",
    "rejected": "rejected answers",
    "unfinished": "unfinished answers",
}
_Found = tuple[Export, Record, Answer]


def _all(exports: Iterable[Export]) -> list[_Found]:
    return [(export, *pair) for export in exports for pair in export.answers()]


def count_found(exports: Sequence[Export], job: Job) -> None:
    for export, _, answer in _all(exports):
        if _is_counted(answer, job):
            name = GOLD if answer.gold or export.reference else answer.worker or ""
            counts = job.report.found.setdefault(name, Counter())
            history = earlier(answer.judgment) if answer.judgment else []
            counts["judgments"] += 1 + len(history)
            counts["spans"] += answer.size + sum(len(each["spans"]) for each in history)
            counts["links"] += len(answer.judgment.links if answer.judgment else answer.relations)


def _is_counted(answer: Answer, job: Job) -> bool:
    return answer.status != "draft" or "draft" in job.options.keep


def find_gold(exports: Sequence[Export], job: Job) -> None:
    inputs = [export for export in exports if not export.reference]
    reference = _all(export for export in exports if export.reference)
    if "gold" in job.options.keep:
        for _, _, answer in _all(inputs):
            answer.gold = False
    else:
        _gold_by_name(inputs, job)
    if (named := job.options.gold_worker) and not any(
        a.gold for *_, a in _all(exports) if named == "ground_truth"
    ):
        found = _of_worker(named, _all(exports), "--gold-worker")
        for _, _, answer in [each for each in found if each[0].reference] or found:
            answer.gold = True
    _narrow_to_gold(reference, job)


def _gold_by_name(exports: Sequence[Export], job: Job) -> None:
    for export, path in zip(exports, relative_paths(exports), strict=True):
        found = _all([export])
        workers = {answer.worker for *_, answer in found if not answer.gold}
        in_gold_place = any(plain(part) in _GOLD_NAMES for part in path[1:])
        # A file that is read alone, or that holds a whole crowd, is not gold for its name's sake.
        if in_gold_place and len(exports) > 1:
            _narrow_to_gold(found, job)
        elif not (export.format.name == "jsonl" and len(workers) > 1):
            found = [
                each for each in found if plain(each[2].worker) in _GOLD_NAMES and not each[2].gold
            ]
            for *_, answer in found:
                answer.gold = True
        else:
            found = []
        if found:
            job.report.note(
                "assumed",
                "files with answers named gold, read as gold (--keep gold)",
                export.file.name,
            )
    for export, record, answer in _all(exports):
        if answer.gold and answer.judgment is None and plain(answer.worker) not in _GOLD_NAMES:
            what = "curated or reviewed answers, read as gold and not as votes (--keep gold)"
            job.report.note("assumed", what, export.where(record))


def _narrow_to_gold(found: list[_Found], job: Job) -> None:
    """Read a source as gold: its own gold layer if it has one, and else its answers."""
    has_layer = any(answer.gold for *_, answer in found)
    for each in found:
        if has_layer and not each[2].gold:
            _drop(each, "workers' answers beside the gold in a gold file", job)
        each[2].gold = True


def leave_out(exports: Sequence[Export], job: Job) -> None:
    options = job.options
    for worker in options.drop_workers:
        for each in _of_worker(worker, _all(exports), "--drop-worker"):
            _drop(each, "answers of the workers that you named", job)
    for each in _all(exports):
        if (status := each[2].status) and status not in options.keep:
            _drop(each, f"{_LEFT_OUT[status]} (--keep {status})", job)
    if "idle" not in options.keep:
        _leave_out_idle(_all(exports), job)
    for each in _all(exports):
        export, record, answer = each
        if answer.size or answer.gold:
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
    if own := [each for each in found if each[2].worker == worker]:
        return own
    workers = sorted({answer.worker or "" for *_, answer in found})
    shown = workers if len(workers) <= 12 else get_close_matches(worker, workers, 5, 0)
    raise InputError(
        f"{flag}: there is no worker {worker!r}. Try one of: {', '.join(map(repr, shown))}."
    )


def _drop(found: _Found, what: str, job: Job) -> None:
    answer = found[2]
    answer.left_out = True
    history = earlier(answer.judgment) if answer.judgment else []
    spans = answer.size + sum(len(each["spans"]) for each in history)
    job.report.note("left out", what, _example(found), spans=spans * _is_counted(answer, job))


def _example(found: _Found) -> str:
    export, record, answer = found
    return f"{export.where(record)}, by {answer.worker!r}"
