"""Sources to exports: find the files, tell each one's format, and run its reader."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.registry import METHODS, TAGGERS
from crowdlab.io import limits
from crowdlab.io.formats import READERS, detect, inception, jsonl
from crowdlab.io.intake.archives import ARCHIVE_SUFFIXES
from crowdlab.io.intake.decoding import FALLBACK, split_lines
from crowdlab.io.intake.file import JSON_SUFFIXES, File
from crowdlab.io.intake.walk import walk
from crowdlab.io.job import Job
from crowdlab.io.raw import Export, Format

# In a folder, a fault in one of these stops the read; any other file may be anything.
_DATA_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".txt", ".ann", ".xmi", ".conll", ".parquet")
_PROSE_SUFFIXES = (".md", ".rst", ".html", ".conf", ".log", ".py", ".ipynb", ".yml", ".pdf")


def load(sources: Sequence[Any], job: Job) -> list[Export]:
    in_memory = [jsonl.from_corpus(each) for each in sources if isinstance(each, Corpus)]
    files = walk((each for each in sources if not isinstance(each, Corpus)), job.options.encoding)
    exports = in_memory + _read_files(Job(job.options, job.report, files, job.known_texts))
    if not any(export.records for export in exports):
        if files and all(file.given for file in files):
            raise InputError(f"{files[0].name}: the file is empty. Export the annotations again.")
        raise InputError(
            f"{name_of(sources)}: no file in it is an export that crowdlab knows "
            f"({', '.join(READERS)}). Check the path, or name one file to learn what it lacks."
        )
    return exports


def name_of(sources: Sequence[Any]) -> str:
    first = sources[0]
    if isinstance(first, str | PathLike):
        name = Path(first).resolve().name.encode(errors="replace").decode()
    else:
        name = "DataFrame" if hasattr(first, "columns") else first.name
    return name + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")


def _read_files(job: Job) -> list[Export]:
    projects = list(inception.projects(job))
    exports, passed = [], []
    # Texts come last: by then it is known which of them belong to another file.
    for file in sorted(job.files, key=lambda file: file.suffix in (".txt", ".xml")):
        if file in job.used:
            continue
        file.column_names = [
            name for each in job.options.columns.values() for name in (each, *each.split("+"))
        ]
        with located(file.name):
            try:
                export = _read_file(file, job)
            except RecursionError:
                raise limits.too_deep() from None
        if export is None:
            passed.append(file)
        else:
            for project in projects:
                if project.holds_work(file):
                    project.describe(export, job)
            exports.append(export)
        file.release()
    order = {file: number for number, file in enumerate(job.files)}
    exports = _without_bystanders(sorted(exports, key=lambda each: order[each.file]), job)
    for file in passed:
        if file not in job.used:
            job.report.note("left out", "files that are empty or no known export", file.name)
    for export in exports:
        job.report.formats[export.format.name] += 1
        job.report.paths += [export.file.path] if export.file.path else []
    return exports


def _read_file(file: File, job: Job) -> Export | None:
    try:
        kind = _format_of(file, job)
    except InputError:
        if file.given or file.suffix in _DATA_SUFFIXES:
            raise
        return None
    if kind is None:
        if file.given and not _is_empty(file):
            raise InputError(_unknown(file))
        return None
    export = Export(file, kind, list(kind.read(file, job)))
    if file.encoding == FALLBACK and not job.options.encoding:
        job.report.note(
            "assumed", "files that are not UTF-8, read as Windows-1252 (--encoding)", file.name
        )
    return export


def _format_of(file: File, job: Job) -> Format | None:
    if not file.given and (file.suffix in _PROSE_SUFFIXES or file.stem == inception.BLANK):
        return None
    if file.suffix in ARCHIVE_SUFFIXES and file.cells is None and not file.text:
        raise InputError("the archive is empty or damaged. Download it again.")
    if file.suffix != ".ann" and _is_empty(file):
        return None
    asked = job.options.format
    if asked is None or asked == inception.NAME:
        return detect(file)
    if READERS[asked].document_files:  # which come with other files, and have sure signs
        return READERS[asked] if READERS[asked].detect(file) else None
    forced = file.given or file.suffix in _DATA_SUFFIXES
    return READERS[asked] if forced or READERS[asked].detect(file) else None


def _is_empty(file: File) -> bool:
    """Whether there is at most a byte-order mark, an empty list or a table's header."""
    if file.cells is not None:
        return not file.cells or (file.header is not None and not file.sample)
    if not file.text:
        return len(file.head) < 5
    if file.header and file.suffix != ".txt":
        return len(split_lines(file.text.strip())) <= file.header.index + 1
    return not file.text.strip(" \t\r\n[]")


def _unknown(file: File) -> str:
    if file.columns.names:
        seen = f" Its fields are {', '.join(map(repr, file.columns.names[:12]))}."
    else:
        start = file.text.strip() or (list(file.cells[0][1]) if file.cells else "")
        seen = f" It starts with {start!r:.80}." if start else ""
    return (
        f"this is no export that crowdlab knows.{seen} A table needs a header such as id, text, "
        "worker, start, end, label (--columns gives other names), and crowdlab JSON Lines needs "
        '"id", "text" and "annotations". --format names the format.'
    )


def _without_bystanders(exports: list[Export], job: Job) -> list[Export]:
    """Of the files that were found and not named, only those of the best kind present."""
    ranks = {export: _rank(export) for export in exports}
    best = max(ranks.values(), default=0)
    for export, rank in ranks.items():
        if rank < best and not export.file.given:
            what = "files of bare texts or of a method's results, found beside the annotations"
            job.report.note("left out", what, export.file.name)
    return [export for export, rank in ranks.items() if rank == best or export.file.given]


def _rank(export: Export) -> int:
    """2 for people's work, 1 for bare texts, 0 for a method's results, which all have scores."""
    answers = [answer for _, answer in export.answers()]
    if any(answer.worker not in (None, *METHODS, *TAGGERS) for answer in answers):
        return 2
    spans = [s for a in answers for s in (a.judgment.spans if a.judgment else a.marks)]
    if spans and all(span.confidence is not None for span in spans):
        return 0
    return 2 if answers or export.format.lists_unread else 1
