"""Names for runs, by which a checkpoint or a kept result is found again."""

import hashlib
from collections.abc import Iterable, Iterator

from crowdlab.core.corpus import Corpus


def digest(values: Iterable[object]) -> str:
    """A name for some plain values that is the same in every process."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(ascii(value).encode())
    return hashed.hexdigest()


def content(corpus: Corpus) -> Iterator[object]:
    """All that a tagger can learn from the judgments, as values for `digest`."""
    yield hashlib.sha256(corpus.tokens.ranges.tobytes()).hexdigest()
    for unit in corpus:
        yield unit.text, unit.doc
        for judgment in unit.judgments:
            yield judgment.worker, [(span.ranges, span.label) for span in judgment.spans]
