"""The layers of Lample et al. (2016), the worker vectors of Nguyen et al. (2017), and their
training by gradient descent."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice
from crowdlab.neural.crf_loss import crf_loss
from crowdlab.neural.device import to_arrays, to_tensors
from crowdlab.neural.epochs import under
from crowdlab.neural.lexicon import Inputs, Lexicon, Ragged
from crowdlab.neural.passages import Answers, Passages
from crowdlab.storage.models import Arrays

CHARACTER_WIDTH, WORD_WIDTH = 25, 100
READING_BATCH = 4096
LARGEST_GRADIENT = 1.0


class BiLSTM(nn.Module):
    """Reads flat rows in both directions, and returns flat rows.

    Each direction gets its own padded copy with the padding last, where it changes nothing.
    Unlike packed sequences, that keeps torch on its fused kernels.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.onward, self.reverse = nn.LSTM(inputs, width), nn.LSTM(inputs, width)

    def forward(self, rows: Tensor, bounds: np.ndarray) -> tuple[Tensor, Tensor]:
        lengths = np.diff(bounds)
        steps = np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        chain = np.repeat(np.arange(len(lengths)), lengths)
        place = np.arange(bounds[-1]) - bounds[chain]

        def read(lstm: nn.LSTM, order: np.ndarray, step: np.ndarray) -> Tensor:
            lstm.flatten_parameters()  # a copied module's weights are scattered, which cuDNN minds
            states, _ = lstm(take(rows, order.ravel()).view(*order.shape, -1))
            return take(states.flatten(0, 1), step * len(lengths) + chain)

        return (
            read(self.onward, bounds[:-1] + steps, place),
            read(self.reverse, bounds[1:] - 1 - steps, lengths[chain] - 1 - place),
        )


class Learned(nn.Module):
    """A vector for each word of the lexicon, trained from a random start."""

    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(len(lexicon.words) + 1, WORD_WIDTH))

    def forward(self, rows: Ragged) -> Tensor:
        return take(self.weight, rows.values)


class Projected(nn.Module):
    """The mean of each word's pretrained rows, through a trained projection.

    The table stays fixed, so that words outside the training data stay comparable to those in it.
    """

    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("table", torch.tensor(table), persistent=False)
        self.projection = nn.Linear(table.shape[1], WORD_WIDTH, bias=False)

    def forward(self, rows: Ragged) -> Tensor:
        pieces = take(self.get_buffer("table"), rows.values).float()
        starts = torch.as_tensor(rows.bounds[:-1], device=pieces.device)
        every = torch.arange(len(pieces), device=pieces.device)
        return self.projection(functional.embedding_bag(every, pieces, starts))


class Network(nn.Module):
    """Characters and words, a BiLSTM, a hidden layer, tag scores and CRF transitions.

    Worker vectors are added to the tag scores or, with `worker_width`, join the hidden layer's
    input. They are measured from their mean, in which the workers have the given `shares`.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        tagset: TagSet,
        width: int,
        shares: Sequence[float],
        l2: float = 0.0,
        worker_width: int | None = None,
    ) -> None:
        super().__init__()
        self.tagset, self.l2, n_tags = tagset, l2, len(tagset)
        self.characters = nn.Embedding(len(lexicon.characters) + 1, CHARACTER_WIDTH)
        self.spelling = BiLSTM(CHARACTER_WIDTH, CHARACTER_WIDTH)
        self.words = Projected(lexicon.vectors.table) if lexicon.vectors else Learned(lexicon)
        self.context = BiLSTM(WORD_WIDTH + 2 * CHARACTER_WIDTH, width)
        self.hidden = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, n_tags)
        self.transitions = nn.Parameter(torch.zeros(n_tags, n_tags))
        self.workers = nn.Parameter(torch.zeros(len(shares), worker_width or n_tags))
        self.joined = nn.Linear(worker_width, width, bias=False) if worker_width else None
        self.register_buffer("shares", torch.tensor(shares), persistent=False)

    def initialise(self, seed: int) -> None:
        """Draw the weights from a new generator, since torch's own is shared with other threads."""
        generator = torch.Generator().manual_seed(seed)
        for name, weights in self.named_parameters():
            if weights.ndim == 1 or name in ("transitions", "workers"):
                nn.init.zeros_(weights)
            elif name == "characters.weight":
                nn.init.normal_(weights, generator=generator)
            else:
                nn.init.xavier_uniform_(weights, generator=generator)

    def encode(
        self, inputs: Inputs, dropout: Callable[[Tensor], Tensor] = lambda rows: rows
    ) -> Tensor:
        """The hidden layer's input from the text, for each token. All judgments share it."""
        spelled = inputs.characters
        onward, reverse = self.spelling(
            take(self.characters.weight, spelled.values), spelled.bounds
        )
        ends = take(onward, spelled.bounds[1:] - 1), take(reverse, spelled.bounds[:-1])
        tokens = dropout(take(torch.cat([self.words(inputs.rows), *ends], dim=1), inputs.word))
        return self.hidden(dropout(torch.cat(self.context(tokens, inputs.bounds), dim=1)))

    def scores(self, encoded: Tensor) -> Tensor:
        """Each token's tag scores, with the worker vector at zero."""
        return self.output(encoded.tanh())

    @torch.no_grad()
    def read(self, passages: Passages, inputs: Inputs) -> np.ndarray:
        """The (tokens, tags) scores of all the passages."""
        scores = np.zeros((len(passages.word), len(self.transitions)), np.float32)
        for chosen in passages.batches(READING_BATCH):
            encoded = self.encode(inputs.select(chosen))
            scores[passages.rows(chosen)] = self.scores(encoded).numpy(force=True)
        return scores

    def worker_vectors(self) -> Tensor:
        """Each worker's vector, and last a zero one for answers that are known to be right."""
        centre = self.get_buffer("shares") @ self.workers
        return functional.pad(self.workers - centre, (0, 0, 0, 1))

    def loss(self, encoded: Tensor, answers: Answers) -> Tensor:
        """The answers' negative log-likelihood, with each token scored as its worker sees it."""
        vectors, worker = self.worker_vectors(), answers.worker.repeat(answers.lengths)
        if self.joined:
            scores = self.scores(take(encoded, answers.rows) + take(self.joined(vectors), worker))
        else:
            scores = take(self.scores(encoded), answers.rows) + take(vectors, worker)
        return crf_loss(scores, self.transitions, answers, self.tagset)

    def penalty(self) -> Tensor:
        return self.l2 * self.workers.square().sum()


def take(rows: Tensor, index: np.ndarray) -> Tensor:
    """The rows at `index`, by the kernel whose gradient adds up in a fixed order on the device."""
    places = torch.as_tensor(index, device=rows.device)
    return rows[places] if rows.is_cuda else rows.index_select(0, places)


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
        dropout = partial(self._drop, generator.manual_seed(int(rng.integers(2**63))))
        batches = self.training.passages.batches(self.batch_tokens, rng)
        total, seen = 0.0, 0
        for done, chosen in enumerate(batches, 1):
            answers = self.training.answers.select(chosen)
            encoded = self.network.encode(self.training.inputs.select(chosen), dropout)
            loss = self.network.loss(encoded, answers)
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
            encoded = self.average.encode(inputs)
            loss += self.average.loss(encoded, answers.select(chosen)).item()
            scores = self.average.scores(encoded).numpy(force=True)
            lattice = Lattice.of_scores(scores, inputs.bounds, self.average.tagset, transitions)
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

    def _drop(self, generator: torch.Generator, rows: Tensor) -> Tensor:
        """Dropout that draws from a generator of its own."""
        chance = torch.rand(rows.shape, generator=generator, device=rows.device)
        return rows * chance.ge_(self.dropout).div_(1 - self.dropout)

    def _descend(self, objective: Tensor) -> None:
        self.optimiser.zero_grad()
        objective.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
        self.optimiser.step()

    @torch.no_grad()
    def _follow(self, share: float) -> None:
        for mean, new in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(new, share)
