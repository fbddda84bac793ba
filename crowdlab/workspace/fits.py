"""Fitted models. A slow fit is kept on disk, so that the next notebook opens at once.

People share workspaces, and both diskcache and joblib unpickle what they find in their folder. So
a fit is kept as an ordinary saved model, named after everything that it depends on.
"""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from crowdlab import __version__, io
from crowdlab.aggregate.base import Aggregator, Progress, aggregator
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known

WORTH_KEEPING = 5.0  # seconds
KEPT_PER_METHOD = 4


def fit_or_load(
    method: str, corpus: Corpus, known: Known, folder: Path, progress: Progress | None
) -> Aggregator:
    model = aggregator(method)
    if any(folder.glob(f"{method}.*")):
        with suppress(InputError):  # absent or damaged: fitting again gives the same model
            return Aggregator.load(_place(model, corpus, known, folder))
    began = time.monotonic()
    model.fit(corpus, known=known, progress=progress)
    if time.monotonic() - began >= WORTH_KEEPING:
        with suppress(OSError):
            model.save(_place(model, corpus, known, folder))
            by_age = sorted(folder.glob(f"{method}.*"), key=lambda path: path.stat().st_mtime)
            for old in by_age[:-KEPT_PER_METHOD]:
                old.unlink()
    return model


def _place(model: Aggregator, corpus: Corpus, known: Known, folder: Path) -> Path:
    """A name that changes with anything that the fit depends on."""
    setup = (__version__, model.get_params(), corpus.labels, corpus.workers, sorted(known.items()))
    digest = hashlib.sha256(repr(setup).encode())
    for unit in corpus:
        digest.update(io.unit_line(unit))
    return folder / f"{model.name}.{digest.hexdigest()[:16]}.safetensors"
