"""Cross-fitting: each window is read by a reader that never learned from it.

A reader that has learned a window repeats the crowd's mistakes there, and so cannot correct them.
"""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from crowdlab.core.tags import TagSet
from crowdlab.neural.backbone import Backbone
from crowdlab.neural.reader import Reader
from crowdlab.neural.reader_training import learn
from crowdlab.neural.windows import Targets, Window

_FOLDS = 2
_MOST_PIECES = 300_000  # of a round, to bound its time


class Folds:
    """A window's text decides its fold, so copies of a text stay together, in any corpus."""

    def __init__(self, backbone: Backbone, tagsets: Sequence[TagSet]) -> None:
        self.backbone, self.tagsets = backbone, tagsets
        self.readers = [Reader(backbone, tagsets) for _ in range(_FOLDS)]

    def start(self, windows: Sequence[Window], targets: Targets) -> None:
        for reader in self.readers:
            reader.start(windows, targets)

    def thaw(self) -> None:
        for reader in self.readers:
            reader.thaw()

    def learn(
        self, windows: Sequence[Window], targets: Targets, rng: np.random.Generator
    ) -> Iterator[float]:
        """Give each reader a pass over the other folds, yielding the share that is done."""
        answered = targets.answered(windows)
        for fold, reader in enumerate(self.readers):
            others = [window for window in answered if _fold(window) != fold]
            for share, _ in learn(reader, others, targets, rng, most_pieces=_MOST_PIECES):
                yield (fold + share) / _FOLDS

    def read(self, windows: Sequence[Window], n_tokens: int) -> list[np.ndarray]:
        """For each layer of labels, the (T, K) scores."""
        scores = [np.zeros((n_tokens, len(tagset))) for tagset in self.tagsets]
        for fold, reader in enumerate(self.readers):
            reader.read([window for window in windows if _fold(window) == fold], scores)
        return scores

    def transitions(self) -> list[np.ndarray]:
        by_reader = [reader.transitions() for reader in self.readers]
        return [np.mean(by_layer, axis=0) for by_layer in zip(*by_reader, strict=True)]


def _fold(window: Window) -> int:
    return zlib.crc32(window.pieces.astype("<i4").tobytes()) % _FOLDS
