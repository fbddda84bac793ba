"""One answer for each unit of a corpus: what every aggregator and tagger returns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Attributes, Judgment, Link, Span, Unit

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Consensus:
    """`spans[i]`, `links[i]` and `attributes[i]` answer `corpus[i]`, each with its confidence.

    `posteriors` has a row for each token of the corpus and a column for each of `tags`, where the
    method has them. `notes` say what the method had to simplify, for the user to see.
    """

    corpus: Corpus
    spans: Sequence[tuple[Span, ...]]
    links: Sequence[tuple[Link, ...]] = ()
    method: str = "consensus"
    tags: tuple[str, ...] = ()
    posteriors: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    losses: Counter[str] = field(default_factory=Counter)  # the counts in the notes, by kind
    attributes: Sequence[Attributes | None] = ()  # each whole text's

    def __post_init__(self) -> None:
        if not self.links:
            object.__setattr__(self, "links", [()] * len(self.spans))
        if not self.attributes:
            object.__setattr__(self, "attributes", [None] * len(self.spans))
        if not len(self.corpus) == len(self.spans) == len(self.links) == len(self.attributes):
            raise ValueError("a consensus needs one answer for each text")

    def __len__(self) -> int:
        return len(self.corpus)

    def __iter__(self) -> Iterator[tuple[Unit, Judgment]]:
        """Each unit with its answer, as a judgment under the method's name."""
        return zip(self.corpus, map(self.answer, range(len(self))), strict=True)

    def answer(self, position: int) -> Judgment:
        spans, links = self.spans[position], self.links[position]
        return Judgment(self.method, spans, links, attributes=self.attributes[position])

    def amended(self, answers: Mapping[int, Judgment]) -> "Consensus":
        """With these answers in place of its own, by position."""
        spans, links, whole = list(self.spans), list(self.links), list(self.attributes)
        for at, answer in answers.items():
            spans[at], links[at], whole[at] = answer.spans, answer.links, answer.attributes
        return replace(self, spans=spans, links=links, attributes=whole)

    def __repr__(self) -> str:
        spans, links = sum(map(len, self.spans)), sum(map(len, self.links))
        return (
            f"<Consensus by {self.method}: {spans:,} spans, {links:,} links, {len(self):,} texts>"
        )

    def to_frame(self) -> "pd.DataFrame":
        """A row for each span, with its `attributes` if any span has some."""
        import pandas as pd

        rows = [
            (
                unit.id,
                s.start,
                s.end,
                s.label,
                s.covered(unit.text),
                s.confidence,
                s.fragments or None,
            )
            for unit, answer in self
            for s in answer.spans
        ]
        columns = ["id", "start", "end", "label", "span", "confidence", "fragments"]
        table, described = (
            pd.DataFrame(rows, columns=columns),
            [s.attributes for own in self.spans for s in own],
        )
        return table.assign(attributes=described) if any(described) else table

    def token_posteriors(self, position: int) -> "pd.DataFrame":
        """The probability of each tag (columns) at each token (rows) of one unit."""
        import pandas as pd

        if self.posteriors is None:
            raise InputError(f"{self.method} has no token posteriors. Choose a token-level method.")
        rows = self.posteriors[self.corpus.tokens.rows(position)]
        return pd.DataFrame(rows, index=self.corpus.words(position), columns=list(self.tags))


def reaches(score: float, threshold: float) -> bool:
    """Whether `score` is at or above `threshold`, forgiving floating-point error."""
    return score >= threshold - 1e-9
