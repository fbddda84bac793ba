"""The layers of Lample et al. (2016), with the worker vectors of Nguyen et al. (2017)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdlab.neural.lexicon import Inputs, Lexicon, Ragged
from crowdlab.training.passages import Answers, Passages

CHARACTER_WIDTH, WORD_WIDTH = 25, 100
READING_BATCH = 4096


@dataclass(frozen=True)
class Crowd:
    """Worker vectors are added to the tag scores or, with `width`, join the hidden layer's input.

    They are measured from their mean, in which each worker has the given share.
    """

    shares: Sequence[float] = ()
    l2: float = 0.0
    width: int | None = None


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
    """Characters and words, a BiLSTM, a hidden layer, tag scores and CRF transitions."""

    def __init__(self, lexicon: Lexicon, n_tags: int, width: int, crowd: Crowd) -> None:
        super().__init__()
        self.characters = nn.Embedding(len(lexicon.characters) + 1, CHARACTER_WIDTH)
        self.spelling = BiLSTM(CHARACTER_WIDTH, CHARACTER_WIDTH)
        self.words = Projected(lexicon.vectors.table) if lexicon.vectors else Learned(lexicon)
        self.context = BiLSTM(WORD_WIDTH + 2 * CHARACTER_WIDTH, width)
        self.hidden = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, n_tags)
        self.transitions = nn.Parameter(torch.zeros(n_tags, n_tags))
        self.workers = nn.Parameter(torch.zeros(len(crowd.shares), crowd.width or n_tags))
        self.joined = nn.Linear(crowd.width, width, bias=False) if crowd.width else None
        self.register_buffer("shares", torch.tensor(crowd.shares), persistent=False)
        self.l2 = crowd.l2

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

    def encode(self, inputs: Inputs, dropout: "Dropout") -> Tensor:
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
            encoded = self.encode(inputs.select(chosen), Dropout())
            scores[passages.rows(chosen)] = self.scores(encoded).numpy(force=True)
        return scores

    def worker_vectors(self) -> Tensor:
        """Each worker's vector, and last a zero one for answers that are known to be right."""
        centre = self.get_buffer("shares") @ self.workers
        return functional.pad(self.workers - centre, (0, 0, 0, 1))

    def penalty(self) -> Tensor:
        return self.l2 * self.workers.square().sum()

    def worker_scores(self, encoded: Tensor, answers: Answers) -> Tensor:
        """A row of scores for each tag of `answers`, as its worker would see that token."""
        vectors, worker = self.worker_vectors(), answers.worker.repeat(answers.lengths)
        if self.joined:
            return self.scores(take(encoded, answers.rows) + take(self.joined(vectors), worker))
        return take(self.scores(encoded), answers.rows) + take(vectors, worker)


class Dropout:
    """Dropout that draws from a generator of its own; the default drops nothing."""

    def __init__(self, share: float = 0.0, generator: torch.Generator | None = None) -> None:
        self.share, self.generator = share, generator

    def __call__(self, rows: Tensor) -> Tensor:
        if not self.share:
            return rows
        chance = torch.rand(rows.shape, generator=self.generator, device=rows.device)
        return rows * chance.ge_(self.share).div_(1 - self.share)


def take(rows: Tensor, index: np.ndarray) -> Tensor:
    return rows.index_select(0, torch.as_tensor(index, device=rows.device))
