"""Sources to a corpus with its load report."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.io import formats, limits
from crowdlab.io.assemble import assemble
from crowdlab.io.job import Job
from crowdlab.io.loading import load, name_of
from crowdlab.io.options import ReadOptions
from crowdlab.io.raw import Export
from crowdlab.io.report import LoadReport, excerpt
from crowdlab.io.values import folded


def read_corpus(sources: Sequence[Any], options: ReadOptions) -> Corpus:
    """`sources` and `options.gold` list paths, uploads, DataFrames and corpora."""
    if options.format:
        known = [*formats.READERS, formats.inception.NAME]
        options = replace(options, format=formats.find(options.format, known, "--format"))
    report = LoadReport()
    job = Job(options, report)
    with _without_collection():
        exports = load(sources, job)
        exports += _gold(exports, options, report) if options.gold else []
        report.name = name_of(sources)
        units = assemble(exports, job)
        corpora = [each for each in sources if isinstance(each, Corpus) and not options.label_names]
        with located(report.name):
            labels = [label for each in corpora for label in each.labels]
            corpus = Corpus(units, labels=labels, name=report.name, report=report)
            _check_names(corpus, report)
        describe(corpus, report)
    return corpus


def describe(corpus: Corpus, report: LoadReport) -> None:
    """Put the corpus's final counts in its report."""
    links = sum(len(each.links) for unit in corpus for each in unit.judgments)
    report.counts = corpus.counts() | {"links": links}
    unjudged, alone = ([u.id for u in corpus if len(u.judgments) == n] for n in (0, 1))
    if 0 < len(unjudged) < len(corpus):
        report.note("check", "units without any judgment", repr(unjudged[0]), count=len(unjudged))
    if alone and len(corpus.workers) > 1:
        shared = len(corpus) - len(unjudged) - len(alone)
        what = f"units that one worker alone did, against {shared:,} shared (texts must match)"
        report.note("check", what, repr(alone[0]), count=len(alone))


def _gold(inputs: list[Export], options: ReadOptions, report: LoadReport) -> list[Export]:
    """The gold's format is detected afresh, and so are its columns if it lacks the named ones."""
    texts = {record.id: record.text for each in inputs for record in each.records if record.id}
    job = Job(replace(options, format=None), report, known_texts=texts)
    try:
        exports = load(options.gold, job)
    except InputError:
        if not options.columns:
            raise
        exports = load(options.gold, replace(job, options=replace(job.options, columns={})))
    if not any(record.answers for export in exports for record in export.records):
        raise InputError(f"{exports[0].file.name}: the gold holds no annotations. Check the path.")
    return [replace(export, reference=True) for export in exports]


def _check_names(corpus: Corpus, report: LoadReport) -> None:
    labels = set(corpus.labels).union(s.label for spans in corpus.gold.values() for s in spans)
    if len(labels) > limits.LABELS:
        raise InputError(
            f"there are {len(labels):,} different labels, such as {excerpt(min(labels))}, and the "
            f"limit is {limits.LABELS:,}. Is the right field the label? See --columns and --layer."
        )
    for kind, names in (("label", sorted(labels)), ("worker", corpus.workers)):
        spellings: dict[str, str] = {}
        for name in names:
            if (other := spellings.setdefault(folded(name), name)) != name:
                what = f"{kind}s spelled almost alike, kept apart (--{kind}-names joins them)"
                report.note("check", what, f"{other!r} and {name!r}")


@contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes millions of lasting objects, and searching them for cycles doubles its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
