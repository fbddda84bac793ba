"""Who made each answer, where ids are missing or mean nothing outside their file.

Then the path names the person. Files that hold the same text must be different people's, and of the
ways to read the paths, the one that honours this with the fewest people wins.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from crowdlab.core.records import GOLD
from crowdlab.io.assemble.batches import join_batches
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.files.archives import ARCHIVE_SUFFIXES
from crowdlab.io.load import Load
from crowdlab.io.records import UNSEEN, Answer, Export, entries


def name_workers(exports: Sequence[Export], load: Load, has_versions: bool) -> None:
    """Where a guideline `has_versions`, one worker may well answer a text in several files."""
    inputs = [export for export in exports if not export.reference]
    choice = load.options.workers_from
    if choice in ("file", "folder"):
        for *_, answer in entries(inputs):
            answer.worker = answer.worker if answer.copy else None
    elif choice is None and len(inputs) > 1 and not has_versions:
        _distrust_local_ids(inputs, load)
    for names in dict.fromkeys(each.format.names for each in inputs if choice is None):
        if names:
            names(entries(each for each in inputs if each.format.names is names), load)
    for export in inputs if choice in (None, "ids") else ():
        _name_from_spans(export, load)
    for documents in (True, False):
        _name_from_paths([e for e in inputs if e.format.document_files == documents], choice, load)
    if choice is None:
        join_batches(inputs, load)
    for export, record, answer in entries(exports):
        if export.reference and export.format.document_files:
            record.id = record.id or unquote(export.file.stem)
        worker = answer.worker or GOLD
        if answer.judgment is None:  # macOS stores a file name's accents apart
            worker = normalize("NFC", worker)
        load.report.people.add(worker)
        answer.worker = load.options.worker_names.get(worker, worker)


def _name_from_spans(export: Export, load: Load) -> None:
    """Part a nameless answer whose spans each name their annotator."""
    answers = [answer for _, answer in export.answers()]
    if any(answer.worker for answer in answers):
        return
    names = {mark.by for answer in answers for mark in answer.marks}
    if len(names) < 2 or None in names:
        return
    for record in export.records:
        record.answers = [part for answer in record.answers for part in _by_annotator(answer)]
    what = "Each span went to the annotator that it names (--workers-from file)."
    load.report.note("assumed", what, export.file.name)
    load.report.note("assumed", UNSEEN, export.file.name)


def _by_annotator(answer: Answer) -> Iterator[Answer]:
    for worker in dict.fromkeys(mark.by for mark in answer.marks):
        marks = [mark for mark in answer.marks if mark.by == worker]
        keys = {mark.key for mark in marks}
        relations = [each for each in answer.relations if each.head in keys]
        yield replace(answer, worker=worker, marks=marks, relations=relations)


def _votes(export: Export) -> list[tuple[str, Answer]]:
    votes = ((r, a) for r, a in export.answers() if not (a.gold or a.copy or a.status == "draft"))
    return [(fingerprint(record.text), answer) for record, answer in votes if answer.worker]


def _distrust_local_ids(exports: Sequence[Export], load: Load) -> None:
    """People who each ran their own server are all user 1 in their exports."""
    votes = {export: found for export in exports if (found := _votes(export))}
    ids = {export: {answer.worker or "" for _, answer in found} for export, found in votes.items()}
    if len(set().union(*ids.values())) > 1:
        numbered = (e for e in votes if e.format.local_ids and all(map(str.isdigit, ids[e])))
        # Label Studio's storage names a file after each submission, and not after a person.
        votes = {e: votes[e] for e in numbered if e.records[1:] or not e.file.stem.isdigit()}
    if not _recur(votes, ids):
        return
    names = read_paths(list(votes), None)
    for export, name in zip(votes, names, strict=True):
        what = (
            "The same worker id recurs in every file, so each file is a person (--workers-from "
            "ids)."
        )
        load.report.note("assumed", what, f"{export.file.name}: {min(ids[export])!r}")
        several = len(ids[export]) > 1
        for _, answer in export.answers():
            answer.worker = f"{name.person}/{answer.worker}" if several else name.person
            answer.named_by_path = True


def _recur(votes: dict[Export, list[tuple[str, Answer]]], ids: dict[Export, set[str]]) -> bool:
    """Whether most of the texts that files share were answered under one id in several of them.
    A second export of a team's project repeats each answer with its time, and does not count."""
    of_teams = {a.time for export, found in votes.items() if len(ids[export]) > 1 for _, a in found}
    occasions = {
        (text, answer.worker, (answer.time in of_teams and answer.time) or export)
        for export, found in votes.items()
        for text, answer in found
    }
    repeats = Counter((text, worker) for text, worker, _ in occasions)
    files = Counter(text for found in votes.values() for text in {text for text, _ in found})
    clashing = {text for (text, _), count in repeats.items() if count > 1}
    return len(clashing) > sum(count > 1 for count in files.values()) / 2


def _name_from_paths(exports: Sequence[Export], choice: str | None, load: Load) -> None:
    nameless = [each for each in exports if any(a.worker is None for _, a in each.answers())]
    names = read_paths(nameless, choice) if nameless else []
    # Three files may be a corpus's splits, but more are its documents.
    are_documents = len({name.document for name in names}) > 3
    for export, name in zip(nameless, names, strict=True):
        answers = [(record, answer) for record, answer in export.answers() if not answer.worker]
        for record, answer in answers:
            answer.worker, answer.named_by_path = unquote(name.person), True
            if export.format.document_files and len(export.records) == 1:
                record.id = unquote(name.document)
            elif are_documents and export.format.name == "conll":
                record.doc = record.doc or unquote(name.document)
        voted = any(not (answer.gold or answer.status) for _, answer in answers)
        if voted and choice not in ("file", "folder"):
            what = "Workers were named after their file or its folder (--workers-from)."
            load.report.note("assumed", what, f"{export.file.name} is {name.person!r}")


_Path = tuple[str, ...]
_PIECE, _GAP = r"[^_. -]+", r"[_. -]+"
_PIECES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<person>{_PIECE}){_GAP}(?P<document>.+)",  # ana_note1
        rf"(?P<document>.*[^_. -]){_GAP}(?P<person>{_PIECE})",  # note1_ana
        # A name of several parts is told by another separator, or by the document's parts.
        *(rf"(?P<person>[^{gap}]+)[{gap}](?P<document>.+)" for gap in "_. -"),
        *(rf"(?P<document>.+)[{gap}](?P<person>[^{gap}]+)" for gap in "_. -"),
        *(rf"(?P<document>{_GAP.join([_PIECE] * n)}){_GAP}(?P<person>.+)" for n in (1, 2, 3)),
        *(rf"(?P<person>.+){_GAP}(?P<document>{_GAP.join([_PIECE] * n)})" for n in (3, 2, 1)),
    )
]


class Names(NamedTuple):
    person: str
    document: str


def relative_paths(exports: Sequence[Export]) -> list[_Path]:
    """Each path from the last folder that all share, without the file's or an archive's suffix."""
    folders = [("", *export.file.parts[:-1]) for export in exports]
    levels = zip(*folders, strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return [
        (*map(_folder, own[shared - 1 :]), export.file.stem)
        for own, export in zip(folders, exports, strict=True)
    ]


def read_paths(exports: Sequence[Export], choice: str | None) -> list[Names]:
    paths = relative_paths(exports)
    if choice in ("file", "folder"):
        return [*map(_by_file if choice == "file" else _by_parent, paths)]
    texts = [{fingerprint(record.text) for record in export.records} for export in exports]
    copies = Counter(text for each in texts for text in each)
    by_folder = [*_by_each_folder(paths)]
    repeats = copies.total() - len(copies)
    if documents := all(export.format.document_files for export in exports):
        usual = min(by_folder, key=lambda names: _cost(names, texts))
        few_shared = sum(count for count in copies.values() if count > 1) * 2 <= copies.total()
        if _cost(usual, texts)[0] * 3 <= repeats * 2:
            return usual  # a folder is a person, and any text twice in it is a coincidence
        if few_shared:  # unless the files' names match one to one with the texts, as in note1.ana
            by_name = (each for each in _by_pieces(paths, texts) if repeats > 1)
            exact = (each for each in by_name if _names_each_text(each, texts))
            return next(exact, usual)
    else:
        by_folder = [names for names in by_folder if len({name.person for name in names}) > 1]
    readings = [*by_folder, [*map(_by_file, paths)], *_by_pieces(paths, texts)]
    best = min(readings, key=lambda names: _cost(names, texts))
    clashes, _ = _cost(best, texts)
    is_sound = documents or clashes * 5 <= repeats
    return best if is_sound else _by_whole_path(exports, paths)


def _names_each_text(names: list[Names], texts: list[set[str]]) -> bool:
    documents = [name.document for name in names]
    pairs, count = _pairs(documents, texts), len(set().union(*texts))
    return pairs == count and len(set(documents)) >= 0.9 * count and not _cost(names, texts)[0]


def _cost(names: list[Names], texts: list[set[str]]) -> tuple[int, int]:
    """How often one person would have done a text in two files, and how many people there are."""
    people = [name.person for name in names]
    return sum(map(len, texts)) - _pairs(people, texts), len(set(people))


def _pairs(keys: list[str], texts: list[set[str]]) -> int:
    return len({(key, text) for key, each in zip(keys, texts, strict=True) for text in each})


def _by_file(path: _Path) -> Names:
    return Names(path[-1], path[-2] or path[-1])


def _by_parent(path: _Path) -> Names:
    return Names(path[-2] or path[-1], path[-1])


def _by_each_folder(paths: list[_Path]) -> Iterator[list[Names]]:
    for level in range(1, max(map(len, paths)) - 1):
        yield [
            Names(path[level], "/".join(path[level + 1 :]))
            if path[level + 1 :]
            else _by_parent(path)
            for path in paths
        ]
    yield [*map(_by_parent, paths)]


def _by_pieces(paths: list[_Path], texts: list[set[str]]) -> Iterator[list[Names]]:
    """Readings in which the rest of the name tells documents apart, alike for everyone."""
    for pattern in _PIECES:
        matches = [match for path in paths if (match := pattern.fullmatch(path[-1]))]
        documents = [match["document"] for match in matches]
        recurring = len(matches) == len(paths) and 1 < len(set(documents)) < len(documents)
        if recurring and _pairs(documents, texts) < 1.1 * len(set().union(*texts)):
            yield [Names(match["person"], match["document"]) for match in matches]


def _by_whole_path(exports: Sequence[Export], paths: list[_Path]) -> list[Names]:
    names = ["/".join(path[1:]) for path in paths]
    counts = Counter(names)
    return [
        Names(name + export.file.suffix * (counts[name] > 1), path[-1])
        for name, path, export in zip(names, paths, exports, strict=True)
    ]


def _folder(name: str) -> str:
    return (
        PurePosixPath(name).stem if name.lower().endswith(ARCHIVE_SUFFIXES) else name.strip("/\\")
    )
