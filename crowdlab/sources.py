"""`crowdlab.read`: files, DataFrames and dataset names, as one corpus."""

from pathlib import Path
from typing import Any

from crowdlab import datasets
from crowdlab.corpus import Corpus
from crowdlab.io import LoadReport, iter_units


def read(*sources: Any, **options: Any) -> Corpus:
    (source,) = sources
    if isinstance(source, Corpus):
        return source
    if isinstance(source, str) and source in getattr(datasets, "NAMES", ()):
        corpus = datasets.load(source)
    else:
        corpus = Corpus(iter_units(source), name=Path(source).name)
    corpus.report = corpus.report or LoadReport(corpus.name, counts=corpus.counts())
    return corpus
