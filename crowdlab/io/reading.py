"""`crowdlab.read`: sources to files, files to records, and records to one corpus."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from crowdlab import datasets
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.groups import find_costs, find_groups
from crowdlab.core.report import LoadReport
from crowdlab.io import limits
from crowdlab.io.accounting import check_balance, check_options
from crowdlab.io.assemble import assemble
from crowdlab.io.assemble.checks import check, describe
from crowdlab.io.assemble.rounds import declare_rounds
from crowdlab.io.files import walk
from crowdlab.io.files.file import JSON_SUFFIXES, TABLE_SUFFIXES
from crowdlab.io.formats import READERS, find, inception, jsonl
from crowdlab.io.formats.detection import read_files
from crowdlab.io.live_label_studio import Project, is_address
from crowdlab.io.load import Load
from crowdlab.io.options import ReadOptions
from crowdlab.io.records import Export


def read(*sources: Any, **options: Any) -> Corpus:
    """Read files, folders, archives, uploads, DataFrames or a dataset's name into one corpus.

    Formats are detected from the content. `corpus.report` lists every guess, repair and omission,
    and `options`, the fields of `crowdlab.io.ReadOptions`, override each guess.
    """
    settings = ReadOptions.of(options)
    inputs = _resolved(sources)
    if not inputs:
        raise InputError("There is nothing to read. Give a file, a folder or a dataset's name.")
    settings = replace(
        settings,
        gold=_resolved([settings.gold]) or None,
        format=settings.format and find(settings.format, [*READERS, inception.NAME], "--format"),
    )
    if len(inputs) > 1 or not isinstance(inputs[0], Corpus) or settings != ReadOptions():
        with _without_garbage_collection():
            return read_sources(inputs, Load(settings, LoadReport()))
    (corpus,) = inputs
    if corpus.report is None or not corpus.report.counts:
        corpus.report = corpus.report or LoadReport(corpus.name)
        describe(corpus, corpus.report)
    return corpus


def read_sources(sources: Sequence[Any], load: Load) -> Corpus:
    exports = _exports(sources, load)
    check_options(exports, load)
    exports += _gold(exports, load) if load.options.gold else []
    units = assemble(exports, load)
    report, renamed = load.report, load.options.label_names
    report.name = _name_of(sources)
    answers = (a for e in exports if not e.reference for r in e.records for a in r.answers)
    report.assignments = [(each.worker or "", each.row) for each in answers if each.row]
    labels = [label for each in sources if isinstance(each, Corpus) for label in each.labels]
    with located(report.name):
        corpus = Corpus(units, labels=() if renamed else labels, name=report.name, report=report)
        report.groups = find_groups(load.options.groups or {}, corpus.workers)
        report.costs = find_costs(load.options.costs or {}, report.groups, corpus.workers)
        declare_rounds(corpus, load)
    check(corpus, exports, load)
    describe(corpus, report)
    check_balance(corpus, report)
    return corpus


def _exports(sources: Sequence[Any], load: Load) -> list[Export]:
    in_memory = [jsonl.from_corpus(each) for each in sources if isinstance(each, Corpus)]
    files = walk((each for each in sources if not isinstance(each, Corpus)), load.options.encoding)
    try:
        exports = in_memory + read_files(replace(load, files=files, used=set()))
    except RecursionError:
        raise InputError(f"{_name_of(sources)}: {limits.too_deep()}") from None
    if any(export.records for export in exports):
        return exports
    if files and all(file.given for file in files):
        raise InputError(f"{files[0].name}: the file is empty. Export the annotations again.")
    for file in (each for each in files if each.suffix in (*TABLE_SUFFIXES, *JSON_SUFFIXES)):
        read_files(replace(load, files=[replace(file, given=True)], used=set()))  # says why not
    raise InputError(
        f"{_name_of(sources)}: no file in it is an export that crowdlab knows "
        f"({', '.join(READERS)}). Check the path, or name one file to learn what it lacks."
    )


def _gold(inputs: list[Export], load: Load) -> list[Export]:
    """The gold's format is detected afresh. Of --columns, it takes the fields that it has."""
    texts = {record.id: record.text for each in inputs for record in each.records if record.id}
    options = replace(load.options, format=None, join=())
    exports = _exports(options.gold, Load(options, load.report, known_texts=texts, of_gold=True))
    if not any(record.answers for export in exports for record in export.records):
        raise InputError(
            f"{exports[0].file.name}: the gold holds no annotations. Mark its texts first."
        )
    return [replace(export, reference=True) for export in exports]


def _resolved(sources: Iterable[Any]) -> list[Any]:
    """A flat list, with datasets and shards loaded. A file with a dataset's name is ./NAME."""
    found: list[Any] = []
    for source in sources:
        if isinstance(source, str) and source in datasets.NAMES:
            found.append(_dataset(source))
        elif is_address(source):
            found.append(Project(source).export())
        elif isinstance(source, str | Path) and Path(source).expanduser().is_dir():
            found.append(_folder(source))
        elif isinstance(source, list | tuple | set) or hasattr(source, "__next__"):
            found += _resolved(source)
        elif source is not None:
            found.append(source)
    return found


def _folder(path: str | Path) -> Corpus | str | Path:
    from crowdlab.io.shards import ShardedCorpus  # which imports pyarrow

    return Corpus(ShardedCorpus(path), name=Path(path).name) if ShardedCorpus.holds(path) else path


def _dataset(name: str) -> Corpus:
    corpus = datasets.load(name)
    if Path(name).exists():
        corpus.report = corpus.report or LoadReport(corpus.name)
        corpus.report.note("check", f"The dataset was read. For your own {name}, write ./{name}.")
    return corpus


def _name_of(sources: Sequence[Any]) -> str:
    first = sources[0]
    if isinstance(first, str | PathLike):
        name = Path(first).resolve().name.encode(errors="replace").decode()
    else:
        name = "DataFrame" if hasattr(first, "columns") else first.name
    return name + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Reading makes millions of lasting objects, and searching them for cycles doubles its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
