"""Candidate spans as vectors of the encoder's states, so that a correction of one span carries over
to those with similar words in a similar context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from crowdlab.aggregate.decode.candidates import Candidates, span_keys
from crowdlab.aggregate.stages.features import Vectors
from crowdlab.core.corpus import Corpus
from crowdlab.core.text import offsets, ragged, unit_of
from crowdlab.inference.spelling import Spelling
from crowdlab.neural.backbone import Backbone
from crowdlab.neural.projection import main_directions, project
from crowdlab.neural.windows import Window

_DIMENSIONS = 192
_LENGTHS = 3.0, 2.0, 2.0  # of the three parts of a vector, which sets how much each may teach
_RIDGE = 27.0
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class SpanVectors:
    """A span's vector has the mean of its tokens' states, and the differences across its two edges.
    The mean also has weights of its own for each label.

    Its last number is the span's probability as the rest of the corpus predicts it from those. A
    few answers cannot weigh hundreds of features, but they can tell how far to trust that one.
    """

    basis: np.ndarray  # (width, dimensions): the main directions of the states around spans
    centre: np.ndarray
    scale: np.ndarray
    regression: np.ndarray  # [fold, feature, label], each fitted on the other folds

    @classmethod
    def fit(
        cls, corpus: Corpus, backbone: Backbone, windows: Sequence[Window], found: Candidates
    ) -> "SpanVectors":
        edges = np.concatenate([found.first - 1, found.first, found.stop - 1, found.stop])
        basis = main_directions(backbone, windows, edges, _DIMENSIONS)
        parts = _parts(corpus, backbone, windows, found, basis)
        centre = parts.mean(axis=0)
        spread = np.sqrt(parts.var(axis=0).reshape(3, -1).sum(axis=1)).clip(min=1e-6)
        plain = cls(basis, centre, (_LENGTHS / spread).repeat(basis.shape[1]), np.empty(0))

        ranges = span_keys(found.first, found.stop, 0 * found.label)
        _, rows, place = np.unique(ranges, return_index=True, return_inverse=True)
        features, fold = plain._standardised(parts)[rows], _folds(corpus, found)[rows]
        target = np.zeros((len(rows), len(found.labels)))
        target[place, found.label] = found.confidence / max(found.confidence.std(), 0.1)
        regression = []
        for others in (fold != each for each in range(_FOLDS)):
            given = features[others].astype(float)
            gram = given.T @ given + _RIDGE * np.eye(given.shape[1])
            regression.append(np.linalg.solve(gram, given.T @ target[others]))
        return replace(plain, regression=np.stack(regression))

    def __call__(
        self, corpus: Corpus, backbone: Backbone, windows: Sequence[Window], found: Candidates
    ) -> Vectors:
        features = self._standardised(_parts(corpus, backbone, windows, found, self.basis))
        weights = self.regression[_folds(corpus, found), :, found.label]
        features[:, -1] = 3 * (np.einsum("cf,cf->c", features, weights) - 1)
        width = self.basis.shape[1] * (len(found.labels) > 1)
        return Vectors(features, features[:, :width])

    def _standardised(self, parts: np.ndarray) -> np.ndarray:
        """With a last column for the regression's intercept."""
        intercept = np.full((len(parts), 1), _RIDGE)
        return np.hstack([(parts - self.centre) * self.scale, intercept], dtype=np.float32)


def _folds(corpus: Corpus, found: Candidates) -> np.ndarray:
    """By the text itself, so that a saved model reads it with the same regression."""
    keys = Spelling.of(corpus).text[unit_of(found.first, corpus.tokens.bounds)]
    return (keys % np.uint64(_FOLDS)).astype(int)


def _parts(
    corpus: Corpus,
    backbone: Backbone,
    windows: Sequence[Window],
    found: Candidates,
    basis: np.ndarray,
) -> np.ndarray:
    """Side by side: the mean, and the differences across the first edge and the last."""
    bounds, length = corpus.tokens.bounds, found.stop - found.first
    tokens = project(backbone, windows, basis)
    # At the ends of a text there is no token to differ from.
    before = np.where(np.isin(found.first, bounds), -1, found.first - 1)
    after = np.where(np.isin(found.stop, bounds), -1, found.stop)
    shares = (1 / length).astype(np.float32).repeat(length), ragged(found.first, length)
    mean = csr_array((*shares, offsets(length)), (len(found), len(tokens))) @ tokens
    sides = (found.first, before), (found.stop - 1, after)
    edges = ((tokens[inner] - tokens[outer]) * (outer >= 0)[:, None] for inner, outer in sides)
    return np.hstack([mean, *edges])
