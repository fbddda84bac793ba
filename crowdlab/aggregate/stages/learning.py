"""How checked answers correct a span's probability.

    log odds = the log odds without checks + Σ weight × feature

Each weight has a normal prior around 0. So a few checks change little, and a hundred teach whom to
trust, how long the spans should be, and how many.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdlab.aggregate.decode.candidates import unpack_keys
from crowdlab.aggregate.decode.probability import expit
from crowdlab.aggregate.decode.tally import on_tokens
from crowdlab.aggregate.stages.constants import CONSTANTS as C
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.features import Features, log_odds
from crowdlab.aggregate.stages.roles import Crowd
from crowdlab.core.corpus import Corpus
from crowdlab.core.flat import FlatSpans
from crowdlab.core.records import Check
from crowdlab.core.text import ragged
from crowdlab.inference.packing import rows_of


@dataclass(frozen=True, eq=False)
class Correction:
    """A logistic regression on top of the probability without checks."""

    numbers: np.ndarray
    sparse: np.ndarray
    vocabulary: np.ndarray
    terms: np.ndarray  # the last is for all that are not in the vocabulary

    @classmethod
    def fit(
        cls, parts: Sequence[Features], prior: np.ndarray, right: np.ndarray, freedom: float
    ) -> "Correction":
        """From the checked candidates' features, their probability, and how right each was."""
        from scipy.optimize import minimize
        from scipy.sparse import csr_array, hstack, vstack

        keys = np.concatenate([part.terms.keys for part in parts])
        vocabulary, columns = np.unique(keys.ravel(), return_inverse=True)
        entries = np.ones(keys.size), columns, np.arange(len(keys) + 1) * keys.shape[1]
        blocks = (
            csr_array(np.concatenate([part.numbers for part in parts])),
            vstack([part.sparse for part in parts]),
            csr_array(entries, (len(keys), len(vocabulary) + 1)),
        )
        sizes = [block.shape[1] for block in blocks]
        deviation = np.repeat([C.deviation, 1, C.deviation], sizes)
        deviation[:2] = 1, C.slope_deviation
        rows, offset = hstack(blocks).multiply(freedom * deviation).tocsr(), log_odds(prior)
        transposed = rows.T.tocsr()

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            odds = offset + rows @ weights
            value = np.logaddexp(0, odds).sum() - right @ odds + weights @ weights / 2
            return value, transposed @ (expit(odds) - right) + weights

        start = np.zeros(sum(sizes))
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-9}).x
        numbers, sparse, terms = np.split(best * freedom * deviation, np.cumsum(sizes[:2]))
        return cls(numbers, sparse, vocabulary, terms)

    def __call__(self, features: Features, prior: np.ndarray) -> np.ndarray:
        terms = self.terms[rows_of(features.terms.distinct, self.vocabulary)][features.terms.number]
        numbers = np.einsum("ck,k->c", features.numbers, self.numbers)
        return expit(log_odds(prior) + numbers + features.sparse @ self.sparse + terms.sum(1))


@dataclass(frozen=True, eq=False)
class Lessons:
    corrections: Sequence[Correction] = ()  # of the confidence, and then of any other score
    weight: float = 0.0  # from 0 without checks towards 1 with many
    threshold: float | None = None  # that is best for the corrected confidences

    @classmethod
    def fit(
        cls,
        examples: Sequence[tuple[Features, np.ndarray, "Verdicts"]],
        crowd: Crowd,
        flexibility: float,
    ) -> tuple["Lessons", float]:
        """From each part's checked candidates. Also gives how many right spans were no candidate,
        for each that was."""
        features, priors, verdicts = zip(*examples, strict=True)
        exact, words = (np.concatenate([vars(v)[k] for v in verdicts]) for k in ("exact", "words"))
        weight = len(exact) ** 2 / (len(exact) ** 2 + C.enough_checks**2)
        targets = exact, exact + C.words_credit * crowd.phrases * (words - exact)
        corrections = [
            Correction.fit(features, prior, right, flexibility * weight**0.5)
            for prior, right in zip(np.concatenate(priors, axis=1), targets, strict=False)
        ]
        missed = sum(each.missed for each in verdicts) / (exact.sum() + 1)
        return cls(corrections, weight), missed

    def correct(self, features: Features, rows: np.ndarray) -> np.ndarray:
        pairs = zip(self.corrections, rows, strict=True)
        return np.stack([correction(features, row) for correction, row in pairs])


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What some checks say of the candidates. A check decides only those inside its range, and
    those that overlap one of its spans."""

    rows: np.ndarray
    exact: np.ndarray  # whether each of those rows is a right span
    words: np.ndarray  # the share of its tokens that have its label
    missed: int  # right spans that are no candidate

    @classmethod
    def of(cls, corpus: Corpus, evidence: Evidence, checks: Sequence[Check]) -> "Verdicts":
        spans, tokens = evidence.spans, corpus.tokens
        checks = [check for check in checks if check.unit_id in corpus.positions]
        places = [(corpus.positions[each.unit_id], each.start, each.end) for each in checks]
        unit, start, end = np.array(places, np.int64).reshape(-1, 3).T
        low, high = tokens.touched(unit, start, end)
        given = FlatSpans.of([check.spans for check in checks])
        touched = tokens.touched(unit[given.owner], given.start, given.end)
        right = np.unique(on_tokens(given, *touched, spans.labels)[1])
        first, stop, label = unpack_keys(right)

        def tokens_among(numbers: np.ndarray, shift: np.ndarray | int = 0) -> np.ndarray:
            numbers = np.unique(numbers)
            return numbers.searchsorted(spans.stop + shift) - numbers.searchsorted(
                spans.first + shift
            )

        size, layer = tokens.bounds[-1], spans.layer_of_label
        length, exact = evidence.tally.length, np.isin(spans.keys, right)
        seen = tokens_among(ragged(low, (high - low).clip(min=0))) == length
        rivals = tokens_among(ragged(first + layer[label] * size, stop - first), spans.layer * size)
        rivals[spans.nested[0]] = 0
        rows = np.flatnonzero(seen | exact | (rivals > 0))
        words = (
            tokens_among(ragged(first + label * size, stop - first), spans.label * size) / length
        )
        return cls(rows, exact[rows] * 1.0, words[rows], len(right) - int(exact.sum()))
