"""Training a reader: one pass of gradient descent, a tagger's epochs, and cross-fitting."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from crowdlab.core.tags import TagSet
from crowdlab.decode.selection import likely_tags
from crowdlab.neural.backbone import Backbone
from crowdlab.neural.reader import Reader
from crowdlab.neural.windows import Targets, Window, batches
from crowdlab.storage.models import Arrays

_BATCH_PIECES = 768
_FEWEST_PIECES = 30_000  # of a pass: few windows are repeated
_HEAD_RATE, _TOP_RATE, _DECAY = 2e-3, 1e-4, 0.1
_WARM_UP_STEPS = 5
_FOLDS = 2
_MOST_PIECES = 300_000  # of a round, to bound its time


def learn(
    reader: Reader,
    windows: Sequence[Window],
    targets: Targets,
    rng: np.random.Generator,
    pace: tuple[float, float] = (1, 0),
    most_pieces: float = np.inf,
) -> Iterator[tuple[float, float]]:
    """Make one pass, yielding the share of it done and the loss a token so far.

    The learning rate falls from the first to the second share of `pace`. Beyond `most_pieces`, the
    windows are sampled.
    """
    reader.train()
    torch.manual_seed(rng.integers(2**63))
    steps, optimiser = _plan_pass(windows, rng, most_pieces), _optimiser(reader)
    rates = [group["lr"] for group in optimiser.param_groups]
    total, tokens = 0.0, 0
    for step, batch in enumerate(steps):
        share = np.interp(step, [0, len(steps)], pace) * min(1, (step + 1) / _WARM_UP_STEPS)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = float(rate * share)
        loss = reader.loss(batch, targets)
        if loss.requires_grad:
            (loss / _BATCH_PIECES).backward()
            optimiser.step()
            optimiser.zero_grad()
        total, tokens = total + loss.item(), tokens + sum(len(each.rows) for each in batch)
        yield (step + 1) / len(steps), total / tokens


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Seed torch for a while, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def _plan_pass(
    windows: Sequence[Window], rng: np.random.Generator, most_pieces: float
) -> list[list[Window]]:
    if not windows:
        return []
    lengths = np.array([len(each.pieces) for each in windows], np.int64)
    repeats = -(-_FEWEST_PIECES // lengths.sum())
    order = np.concatenate([rng.permutation(len(windows)) for _ in range(repeats)])
    order = order[: lengths[order].cumsum().searchsorted(most_pieces) + 1]
    return list(batches([windows[index] for index in order], _BATCH_PIECES))


def _optimiser(reader: Reader) -> torch.optim.Optimizer:
    named = list(reader.heads.named_parameters())
    groups: list[dict[str, Any]] = [
        {"params": [each for name, each in named if "weight" in name], "weight_decay": _DECAY},
        {"params": [each for name, each in named if "weight" not in name]},
    ]
    if reader.top:
        groups.append({"params": list(reader.top.parameters()), "lr": _TOP_RATE})
    return torch.optim.AdamW(groups, _HEAD_RATE, weight_decay=0, fused=True)


@dataclass(frozen=True, eq=False)
class Learner:
    """`frozen` epochs train the heads alone, and any others the encoder's top layers too: heads
    that start at random would wreck them. The learning rate falls to 0 in each stage."""

    reader: Reader
    training: tuple[Sequence[Window], Targets]
    validation: tuple[Sequence[Window], Targets] | None
    frozen: int
    epochs: int
    seed: int

    def train(self, epoch: int) -> Iterator[tuple[float, float]]:
        stage = (0, self.frozen) if epoch < self.frozen else (self.frozen, self.epochs)
        if epoch >= self.frozen:
            self.reader.thaw()
        first, last = np.interp([epoch, epoch + 1], stage, (1, 0))
        rng = np.random.default_rng([self.seed, epoch])
        return learn(self.reader, *self.training, rng, (first, last))

    @torch.no_grad()
    def validate(self) -> tuple[float, float] | None:
        if self.validation is None:
            return None
        reader, (windows, targets) = self.reader.eval(), self.validation
        loss = sum(reader.loss(batch, targets).item() for batch in reader.backbone.batches(windows))
        lattices = reader.lattices(windows, targets.bounds)
        found = [likely_tags(each) for each in lattices]
        return loss / targets.bounds[-1], targets.f1(found)

    def weights(self) -> Arrays:
        return self.reader.arrays()

    state = weights  # each epoch starts a new optimiser

    def restore(self, state: Arrays) -> None:
        self.reader.restore(state)


class Folds:
    """Cross-fitting: each window is read by a reader that never learned from it.

    A reader that has learned a window repeats the crowd's mistakes there, so cannot correct them.
    A window's text decides its fold, so copies of a text stay together, in any corpus.
    """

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
