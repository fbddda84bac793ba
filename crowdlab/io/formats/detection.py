"""Tells each file's format, and runs its reader."""

import re
from dataclasses import replace
from itertools import chain

from crowdlab.core.errors import InputError, located
from crowdlab.core.registry import METHODS, TAGGERS
from crowdlab.io import limits
from crowdlab.io.accounting import account
from crowdlab.io.fields import keys_of, leaves
from crowdlab.io.files.archives import ARCHIVE_SUFFIXES
from crowdlab.io.files.columns import plain
from crowdlab.io.files.decoding import split_lines
from crowdlab.io.files.file import JSON_SUFFIXES, File
from crowdlab.io.formats import (
    GENERAL,
    READERS,
    inception,
    inline,
    jsonl,
    layout,
    pubtator,
    reply_file,
    uima,
)
from crowdlab.io.formats.layout.rows import has_pairs
from crowdlab.io.load import Load, NoText
from crowdlab.io.records import Export, Format

# In a folder, a fault in one of these stops the read; any other file may be anything.
_DATA_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".txt", ".ann", ".xmi", ".conll", ".parquet")
_PROSE_SUFFIXES = (".md", ".rst", ".html", ".conf", ".log", ".py", ".ipynb", ".yml", ".pdf")
# With these roles, the user says that a file is not laid out as the tool that it resembles.
_STRUCTURE = {"records", "spans", "span", "start", "token"}
_OFFSETS = re.compile(r"\t\d++\t\d++\s")
_ABOUT = re.compile(
    r"(?i)[\d_ .-]*(read[_ -]?me([_ .-].*)?|licen[cs]e|copying|changelog|citation"
    r"|(annotation[_ -])?(guidelines?|instructions))"
)


def read_files(load: Load) -> list[Export]:
    """The records of each file that is an export. Any other must not have been named."""
    named = [name for each in load.options.columns.values() for name in (each, *each.split("+"))]
    for file in load.files:
        file.column_names = [
            *named,
            *(name for key in load.options.join for name in key.split("=")),
        ]
    projects = list(inception.projects(load))
    joined = _joined(load) if load.options.join else []
    exports, passed = [], []
    for file in sorted(load.files, key=_turn):
        if file not in load.used:
            with located(file.name):
                export = _read_file(file, projects, load)
            exports += [export] if export else []
            passed += [] if export else [file]
            file.release()
    exports = [export for export in exports if export.file not in load.used]
    inline.adopt_unmarked(exports)
    order = {file: number for number, file in enumerate(load.files)}
    found = joined + exports
    exports = sorted(
        joined + _without_bystanders(exports, joined, load), key=lambda each: order[each.file]
    )
    for file in (each for each in passed if each not in load.used):
        what = "Some files are empty, a README, or no known export."
        load.report.note("left out", what, file.name)
    for export in exports:
        load.report.formats[export.format.name] += 1
    inputs = [export.file for export in found if _rank(export) or export in exports]
    load.report.paths += [file.path for file in (*inputs, *load.used) if file.path]
    return exports


def _turn(file: File) -> int:
    """Texts come late, when it is known which belong to another file. Mentions without their
    titles come last, since they need those texts."""
    return 2 if pubtator.lacks_titles(file) else int(file.suffix in (".txt", ".xml"))


def _joined(load: Load) -> list[Export]:
    files = [f for f in load.files if not _is_beside_the_data(f, load) and layout.detect(f)]
    exports = layout.read_joined(files, load)
    for export in exports:
        with located(export.file.name):
            account(export, load)
    return exports


def _for_gold(file: File, load: Load) -> Load:
    """The gold may come from another tool than the input, whose fields --columns names."""
    if not load.options.columns:
        return load
    keys = {plain(key) for path in leaves(file.sample) for key in (path, *keys_of(path))}
    keys.update(map(plain, file.columns.names))
    columns = {
        role: given
        for role, given in load.options.columns.items()
        if all(plain(keys_of(path)[-1]) in keys or path.isdigit() for path in given.split("+"))
    }
    return replace(load, options=replace(load.options, columns=columns))


def _read_file(file: File, projects: list[inception.Project], load: Load) -> Export | None:
    if _is_beside_the_data(file, load):
        return None
    load = _for_gold(file, load) if load.of_gold else load
    try:
        kind = _format_of(file, load)
    except InputError:
        if file.given or file.suffix in _DATA_SUFFIXES:
            raise
        return None
    try:
        found = kind.read(file, load) if kind else None
    except NoText:
        if not load.options.skip_invalid:
            raise
        load.used.add(file)
        load.report.note("left out", "Some files' texts are nowhere to be found.", file.name)
        return None
    if kind is None or found is None:
        if file.given and not _is_empty(file):
            raise InputError(_unknown(file))
        return None
    export = found if isinstance(found, Export) else Export(file, kind, list(found))
    has_spans = any(answer.size for _, answer in export.answers())
    if load.options.format not in (None, "text", "inline") and not (has_spans or kind.detect(file)):
        raise InputError(f"read as {kind.name}, the file has no spans. Leave out --format.")
    if not (load.options.encoding or (file.encoding or "utf").startswith(("utf", "ascii"))):
        what = f"Files that are not in Unicode were read as {file.encoding} (--encoding)."
        load.report.note("assumed", what, file.name)
    for project in projects:
        if project.holds_work(file):
            project.describe(export, load)
    account(export, load)
    return export


def _format_of(file: File, load: Load) -> Format | None:
    asked = load.options.format
    if file.suffix in ARCHIVE_SUFFIXES and file.cells is None and not file.text:
        raise InputError("the archive is empty or damaged. Download it again.")
    if asked in (None, "quotes") and reply_file.is_reply(file, load):
        return reply_file.REPLY
    if file.suffix == ".spacy" and asked in (None, "spacy"):
        return READERS["spacy"]  # which has no text for the others to look at
    if file.suffix != ".ann" and _is_empty(file):
        return None
    if asked in (None, "spacy") and has_pairs(file):
        return layout.TABLE  # before the others, which would take it for broken JSON
    if asked is None or asked == inception.NAME:
        return _detected(file, load)
    kind = READERS[asked]
    if jsonl.is_certain(file) and asked not in ("jsonl", "quotes", "text"):
        raise InputError(f"this is crowdlab JSON Lines, not {asked}. Leave out --format.")
    if asked in ("text", "inline") and (file.is_json or file.header or file.cells):
        return layout.TABLE
    if asked == "inline" and file.suffix in inline.SUFFIXES:
        return kind
    # The files of a document come with other files, and have sure signs.
    is_forced = (file.given or file.suffix in _DATA_SUFFIXES) and not kind.document_files
    return kind if is_forced or kind.detect(file) else None


def _detected(file: File, load: Load) -> Format | None:
    """The tool whose signature the file has, or else the first general reader that takes it."""
    if jsonl.is_certain(file):
        return jsonl.FORMAT
    signed = [kind for kind in READERS.values() if kind not in GENERAL and kind.detect(file)]
    if len(signed) > 1 and all(kind.fields for kind in signed):
        names = " and ".join(kind.name for kind in signed)
        raise InputError(f"the file has the signs of {names}. Say which it is with --format.")
    general = (kind for kind in GENERAL if kind.detect(file))
    for kind in chain(signed[:1], general):
        unheard = load.options.columns.keys() - {"round", *kind.honours.split()}
        if not (unheard and layout.detect(file) and (kind in GENERAL or unheard & _STRUCTURE)):
            return kind
    return None


def _is_beside_the_data(file: File, load: Load) -> bool:
    """A README may show the layout, and a shell's * names it or a type system as an input."""
    if not file.given and (file.suffix in _PROSE_SUFFIXES or file.stem == inception.BLANK):
        return True
    is_named = _ABOUT.fullmatch(file.stem) and file.suffix != ".ann"
    return len(load.files) > 1 and bool(is_named or uima.is_type_system(file))


def _is_empty(file: File) -> bool:
    """Whether there is at most a byte-order mark, an empty list or a table's header."""
    if file.cells is not None:
        return not file.cells or (file.header is not None and not file.sample)
    if not file.text:
        return len(file.head) < 5
    if file.header and file.suffix != ".txt":
        return (
            len(file.text) < 100_000
            and len(split_lines(file.text.strip())) <= file.header.index + 1
        )
    if file.text.count("[", 0, 10_000) > limits.JSON_DEPTH and not file.text.strip(" \t\r\n[]"):
        raise limits.too_deep()
    return not file.text.strip(" \t\r\n[]")


def _unknown(file: File) -> str:
    if file.suffix == ".job":
        return "this is a job. Run: crowdlab collect export JOB --what judgments -o answers.jsonl"
    seen = f" It starts with {file.text.strip()!r:.80}." if file.text.strip() else ""
    return (
        f"this is no export that crowdlab knows.{seen} A table needs a header such as id, text, "
        "worker, start, end, label (--columns gives other names). --format names the format."
    )


def _without_bystanders(exports: list[Export], joined: list[Export], load: Load) -> list[Export]:
    """Of the files that were found and not named, only those of the best kind present."""
    ranks = {export: _rank(export) for export in exports}
    best = max((*ranks.values(), *map(_rank, joined)), default=0)
    for export, rank in ranks.items():
        if rank < best and not export.file.given:
            if export.format.name == "text" and _OFFSETS.search(export.records[0].text, 0, 200):
                raise InputError(
                    f"{export.file.name}: this seems to hold offsets, in no layout that crowdlab "
                    "knows. Give it a header such as id, start, end, label, or move it away."
                )
            what = "Files of bare texts or of a method's results lie beside the annotations."
            load.report.note("left out", what, export.file.name)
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
