"""A reader in training, as the taggers' shared epoch loop sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from crowdlab.neural.encoder.reader import Reader, choose_tags
from crowdlab.neural.encoder.targets import Targets
from crowdlab.neural.encoder.training import learn
from crowdlab.neural.encoder.windows import Window
from crowdlab.taggers.base import Arrays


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
        found = [choose_tags(each) for each in lattices]
        return loss / targets.bounds[-1], targets.f1(found)

    def weights(self) -> Arrays:
        return self.reader.arrays()

    state = weights  # each epoch starts a new optimiser

    def restore(self, state: Arrays) -> None:
        self.reader.restore(state)
