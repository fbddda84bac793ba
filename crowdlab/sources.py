"""`crowdlab.read`: exports, DataFrames and dataset names, as one corpus."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from crowdlab import datasets
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.io import LoadReport, ReadOptions
from crowdlab.io.reading import describe, read_corpus


def read(*sources: Any, **options: Any) -> Corpus:
    """Read files, folders, archives, uploads, DataFrames or a dataset's name into one corpus.

    Formats are detected from the content. `corpus.report` lists every guess, repair and omission,
    and `options`, the fields of `crowdlab.io.ReadOptions`, override each guess.
    """
    settings = ReadOptions.of(options)
    inputs = _resolved(sources)
    if not inputs:
        raise InputError("There is nothing to read. Give a file, a folder or a dataset's name.")
    settings = replace(settings, gold=_resolved([settings.gold]) or None)
    if len(inputs) > 1 or not isinstance(inputs[0], Corpus) or settings != ReadOptions():
        return read_corpus(inputs, settings)
    (corpus,) = inputs
    if corpus.report is None or not corpus.report.counts:
        corpus.report = corpus.report or LoadReport(corpus.name)
        describe(corpus, corpus.report)
    return corpus


def _resolved(sources: Iterable[Any]) -> list[Any]:
    """A flat list, with datasets loaded. A file that has a dataset's name is ./NAME or a Path."""
    found: list[Any] = []
    for source in sources:
        if isinstance(source, str) and source in datasets.NAMES:
            found.append(_dataset(source))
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
        corpus.report.note("check", f"the dataset was read; for your own {name}, write ./{name}")
    return corpus
