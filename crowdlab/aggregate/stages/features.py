"""What checked answers can teach about: the features of each candidate span.

The order of the columns is part of a saved model.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crowdlab.aggregate.decode.candidates import Candidates
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.roles import Crowd
from crowdlab.core.corpus import Corpus
from crowdlab.inference.spelling import Keyed, Spelling, side_by_side

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RIVALRIES = 1024  # columns, which the pairs of very many labels share


def log_odds(probability: np.ndarray) -> np.ndarray:
    return np.log((probability + C.doubt) / (1 - probability + C.doubt))


class Vectors(NamedTuple):
    """An encoder's features, with a row for each candidate."""

    shared: np.ndarray
    by_label: np.ndarray  # for these, each label has weights of its own


@dataclass(frozen=True, eq=False)
class Features:
    """A row for each candidate."""

    numbers: np.ndarray  # a constant, the log odds, the evidence, and any encoder's vectors
    sparse: "csr_array"  # each worker's lead and their mark, its rivals, and the vectors by label
    terms: Keyed  # its label, its words, and the words and their shapes on both sides of its edges

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        evidence: Evidence,
        crowd: Crowd,
        prior: np.ndarray,
        usage: tuple[np.ndarray, np.ndarray],
        vectors: Vectors,
    ) -> "Features":
        """`usage` is the chain's. By it a lesson about "the" at an edge carries over to "an"."""
        from scipy.sparse import csr_array, hstack

        spans, tally, spelling = evidence.spans, evidence.tally, Spelling.of(corpus)
        shares, bounds = spans.evidence, corpus.tokens.bounds
        # The first token, the last, the one before and the one after; -1 beyond the text.
        edges = np.stack([spans.first, spans.stop - 1, spans.first - 1, spans.stop])
        edges[2:][np.isin([spans.first, spans.stop], bounds)] = -1

        def at_edges(by_token: np.ndarray) -> np.ndarray:
            return by_token[edges] * (edges >= 0)

        numbers = (
            np.ones(len(spans)),
            log_odds(prior) - 0.5,
            np.log(tally.length / crowd.length),
            *(shares[name] - 0.5 for name in ("chain", "exact", "words", "overlap")),
            shares["longer"],
            shares["shorter"],
            shares["chain_words"] - 0.5,
            (tally.length == 1) - 0.5,
            *at_edges(usage[0]),
            *(2 * at_edges(usage[1]) - [[1], [1], [0], [0]]),
        )
        part = tally.counted / np.sqrt(tally.voters.clip(min=1))[tally.span]
        leads = part * (tally.exactly - shares["exact"][tally.span]), part * tally.exactly
        pairs, shape = (tally.span, tally.worker), (len(spans), len(crowd.precision))
        blocks = [csr_array((each, pairs), shape) for each in leads]
        blocks.append(csr_array(_rivalries(spans), (len(spans), RIVALRIES)))
        size, width = vectors.by_label.shape
        columns = (spans.label[:, None] * width + np.arange(width)).ravel()
        entries = vectors.by_label.ravel(), columns, np.arange(size + 1) * width
        blocks.append(csr_array(entries, (size, len(spans.labels) * width)))
        terms = (
            spans.label.astype(np.uint64) << np.uint64(4),
            spelling.phrase(spans.first, spans.stop, spans.label),
            spelling.initial.take(spans.first).keys,
            *at_edges(spelling.lower.keys),
            *at_edges(spelling.shape.keys)[1:],
            spelling.ending.take(spans.stop - 1).keys,
        )
        table = np.hstack([np.column_stack(numbers), vectors.shared], dtype=np.float32)
        return cls(table, hstack(blocks, format="csr"), side_by_side(*map(Keyed.of, terms)))

    def __getitem__(self, rows: np.ndarray) -> "Features":
        terms = Keyed(self.terms.number[rows], self.terms.distinct)
        return Features(self.numbers[rows], self.sparse[rows], terms)


def _rivalries(spans: Candidates) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The votes for other labels there, in a column for each pair of labels. They count for one of
    the two and against the other, so checks teach which wins where workers confuse them."""
    own, other = spans.overlapping(np.arange(len(spans)))
    ours, theirs = spans.label[own], spans.label[other]
    pair = np.minimum(ours, theirs) * len(spans.labels) + np.maximum(ours, theirs)
    return 2 * spans.evidence["exact"][other] * np.sign(ours - theirs), (own, pair % RIVALRIES)
