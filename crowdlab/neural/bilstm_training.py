"""Gradient descent on the network, one epoch at a time."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice
from crowdlab.neural.bilstm import READING_BATCH, Dropout, Network
from crowdlab.neural.crf_loss import crf_loss
from crowdlab.neural.device import to_arrays, to_tensors
from crowdlab.neural.lexicon import Inputs
from crowdlab.storage.models import Arrays
from crowdlab.training.epochs import under
from crowdlab.training.passages import Answers, Passages

LARGEST_GRADIENT = 1.0


@dataclass(frozen=True, eq=False)
class Examples:
    passages: Passages
    inputs: Inputs
    answers: Answers


@dataclass(eq=False)
class Descent:
    """Adam on the judgments' CRF likelihood.

    The model is a moving average of the weights over about an epoch. That stands in for a falling
    learning rate, which would have to know beforehand when training stops.
    """

    network: Network
    tagset: TagSet
    training: Examples
    validation: Examples | None
    learning_rate: float
    dropout: float
    seed: int

    def __post_init__(self) -> None:
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.learning_rate, fused=True)
        # Small corpora need many updates, and large ones run faster in large batches.
        self.batch_tokens = min(round(2 * math.sqrt(len(self.training.passages.word))), 2048)

    def train(self, epoch: int) -> Iterator[tuple[float, float]]:
        rng = np.random.default_rng([self.seed, epoch])
        generator = torch.Generator(self.network.transitions.device)
        dropout = Dropout(self.dropout, generator.manual_seed(int(rng.integers(2**63))))
        batches = self.training.passages.batches(self.batch_tokens, rng)
        total, seen = 0.0, 0
        for done, chosen in enumerate(batches, 1):
            answers = self.training.answers.select(chosen)
            encoded = self.network.encode(self.training.inputs.select(chosen), dropout)
            loss = self._loss(self.network, encoded, answers)
            whole = loss * len(batches) + self.network.penalty()
            self._descend(whole / len(self.training.answers.tags))
            self._follow(1 / min(len(batches), 1 + (epoch * len(batches) + done) / 4))
            total, seen = total + loss.item(), seen + len(answers.tags)
            yield done / len(batches), total / seen

    @torch.no_grad()
    def validate(self) -> tuple[float, float] | None:
        if self.validation is None:
            return None
        passages, answers = self.validation.passages, self.validation.answers
        transitions = self.average.transitions.numpy(force=True)
        loss, predicted = 0.0, np.zeros(len(passages.word), np.int64)
        for chosen in passages.batches(READING_BATCH):
            inputs = self.validation.inputs.select(chosen)
            encoded = self.average.encode(inputs, Dropout())
            loss += self._loss(self.average, encoded, answers.select(chosen)).item()
            scores = self.average.scores(encoded).numpy(force=True)
            lattice = Lattice.of_scores(scores, inputs.bounds, self.tagset, transitions)
            predicted[passages.rows(chosen)] = lattice.best_tags()
        return loss / len(answers.tags), answers.f1(predicted)

    def weights(self) -> Arrays:
        return to_arrays(self.average.state_dict())

    def state(self) -> Arrays:
        state = self.network.state_dict(prefix="network/")
        state |= self.average.state_dict(prefix="average/")
        for number, moments in self.optimiser.state_dict()["state"].items():
            state |= {f"adam/{number}/{name}": moment for name, moment in moments.items()}
        return to_arrays(state)

    def restore(self, state: Arrays) -> None:
        self.network.load_state_dict(to_tensors(under("network/", state)))
        self.average.load_state_dict(to_tensors(under("average/", state)))
        adam = self.optimiser.state_dict()
        numbers = adam["param_groups"][0]["params"]
        adam["state"] = {n: to_tensors(under(f"adam/{n}/", state)) for n in numbers}
        self.optimiser.load_state_dict(adam)

    def _loss(self, network: Network, encoded: Tensor, answers: Answers) -> Tensor:
        scores = network.worker_scores(encoded, answers)
        return crf_loss(scores, network.transitions, answers, self.tagset)

    def _descend(self, objective: Tensor) -> None:
        self.optimiser.zero_grad()
        objective.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
        self.optimiser.step()

    @torch.no_grad()
    def _follow(self, share: float) -> None:
        for mean, new in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(new, share)
