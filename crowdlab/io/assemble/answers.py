"""Which answers are votes, which are gold, and which are left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import chain

from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD
from crowdlab.io.assemble.unread import unread
from crowdlab.io.assemble.workers import relative_paths
from crowdlab.io.files.columns import plain
from crowdlab.io.formats.label_studio import GROUND_TRUTH
from crowdlab.io.lines import earlier
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Entry, Export, entries

_GOLD_NAMES = ("gold", "goldstandard", "curationuser")
_MANY_TEXTS = 10
_LEFT_OUT = {
    "draft": "Drafts",
    "skipped": "Skipped or cancelled answers",
    "rejected": "Rejected answers",
    "unfinished": "Unfinished answers",
}


def count_found(exports: Sequence[Export], load: Load) -> None:
    by_name = defaultdict(list)
    for export, _, answer in entries(exports):
        if _is_counted(answer, load):
            by_name[GOLD if answer.gold or export.reference else answer.worker or ""].append(answer)
    for name, own in by_name.items():
        sizes = [*chain.from_iterable(map(_sizes, own))]
        links = sum(len(each.judgment.links if each.judgment else each.relations) for each in own)
        load.report.found[name].update(judgments=len(sizes), spans=sum(sizes), links=links)


def _sizes(answer: Answer) -> list[int]:
    """The spans in an answer, and in each earlier one that it carries."""
    if not (answer.judgment and (history := earlier(answer.judgment))):
        return [answer.size]
    return [answer.size, *(len(each["spans"]) for each in history)]


def _is_counted(answer: Answer, load: Load) -> bool:
    return answer.status != "draft" or "draft" in load.options.keep


def find_gold(exports: Sequence[Export], load: Load) -> None:
    inputs = [export for export in exports if not export.reference]
    named = load.options.gold_worker
    if "gold" in load.options.keep:
        for *_, answer in entries(inputs):
            answer.gold = False
    else:
        for export, path in zip(inputs, relative_paths(inputs), strict=True):
            among_others = len(inputs) > 1 or export.format.document_files
            _gold_by_name(export, path[1:] if among_others else (), load)
    flagged = named == GROUND_TRUTH and any(answer.gold for *_, answer in entries(exports))
    if named and not flagged:
        found = _of_worker(named, entries(exports), "--gold-worker")
        for *_, answer in [each for each in found if each.export.reference] or found:
            answer.gold = True
    _narrow_to_gold(entries(export for export in exports if export.reference), load)


def _gold_by_name(export: Export, path: Sequence[str], load: Load) -> None:
    """Gold is in a file or folder so named among others, or is by a worker so named. A worker in
    crowdlab's own format is always a worker, since that format has a place for gold."""
    found = entries([export])
    if any(plain(part) in _GOLD_NAMES for part in path):
        _narrow_to_gold(found, load)
    for _, record, answer in found:
        is_own_worker = answer.judgment is not None and answer.judgment.worker == answer.worker
        answer.gold |= not is_own_worker and plain(answer.worker) in _GOLD_NAMES
        if answer.gold and not answer.left_out and not (is_own_worker and answer.worker == GOLD):
            what = (
                "Curated or reviewed answers, and those named gold, were read as gold (--keep "
                "gold)."
            )
            load.report.note("assumed", what, export.where(record))


def _narrow_to_gold(found: list[Entry], load: Load) -> None:
    """Read a source as gold: its own gold layer if it has one, and else its answers."""
    has_layer = any(answer.gold for *_, answer in found)
    for each in found:
        if has_layer and not each.answer.gold:
            drop(each, "A gold file also holds workers' answers, which do not vote.", load)
        each.answer.gold = True


def leave_out(exports: Sequence[Export], load: Load) -> None:
    options = load.options
    for worker in options.drop_workers:
        for each in _of_worker(worker, entries(exports), "--drop-worker"):
            drop(each, "The workers that you named do not vote.", load)
    found = entries(exports)
    for each in found:
        if (status := each.answer.status) and status not in options.keep:
            drop(each, f"{_LEFT_OUT[status]} do not count (--keep {status}).", load)
    if "idle" not in options.keep:
        _leave_out_idle([each for each in found if not each.answer.left_out], load)
    for each in unread(exports) if "idle" not in options.keep else ():
        what = "A long run of empty answers is of texts that were never read (--keep idle)."
        drop(each, what, load)
    for each in found:
        if each.answer.says_something or each.answer.gold or each.answer.left_out:
            continue
        if options.empty == "unread":
            drop(each, "Empty answers count as not having seen the text.", load)
        else:
            what = "Empty answers count as having found nothing to mark (--empty unread)."
            load.report.note("assumed", what, each.where)


def _leave_out_idle(found: list[Entry], load: Load) -> None:
    """A file or folder in which many texts have no span at all holds the bare texts."""
    active = {a.worker for _, _, a in found if a.says_something}
    found = [each for each in found if each.answer.worker not in active]
    bare = Counter(a.worker for *_, a in found if a.named_by_path)
    unmarked = {worker for worker, texts in bare.items() if active and texts >= _MANY_TEXTS}
    active |= {a.worker for export, _, a in found if not export.format.lists_unread} - unmarked
    idle = [answer for *_, answer in found if answer.worker not in active and not answer.gold]
    if names := sorted({answer.worker or "" for answer in idle}):
        what = "Idle accounts have no span anywhere, so they do not vote (--keep idle)."
        load.report.note("left out", what, ", ".join(map(repr, names)), count=len(idle))
    for answer in idle:
        answer.left_out = True


def _of_worker(worker: str, found: list[Entry], flag: str) -> list[Entry]:
    if own := [each for each in found if each.answer.worker == worker]:
        return own
    workers = sorted({answer.worker or "" for *_, answer in found})
    shown = workers if len(workers) <= 12 else get_close_matches(worker, workers, 5, 0)
    raise InputError(
        f"{flag}: there is no worker {worker!r}. Try one of: {', '.join(map(repr, shown))}."
    )


def drop(found: Entry, what: str, load: Load) -> None:
    answer = found.answer
    answer.left_out = True
    spans = sum(_sizes(answer)) if _is_counted(answer, load) else 0
    load.report.note("left out", what, found.where, spans=spans)
