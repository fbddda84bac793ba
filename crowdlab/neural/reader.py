"""A model of the text alone: an encoder under one CRF head for each layer of labels.

`learn` is one pass of gradient descent, which `Learner` runs as a tagger's epochs and `Folds` runs
as cross-fitting.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout, gelu, pad
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import LambdaLR

from crowdlab.core.errors import InputError
from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice, likely_tags
from crowdlab.neural.backbone import Backbone, first_pieces, layer_list
from crowdlab.neural.crf_loss import crf_loss
from crowdlab.neural.device import to_arrays, to_tensors
from crowdlab.neural.windows import Targets, Window, batches
from crowdlab.storage.models import Arrays

_WIDTH = 64
_REACHES = (1, 2, 4, 8)
_DROPOUT = 0.5
_ROUND_TO = 64
_TRANSITION_PACE = 10.0  # Adam moves all weights alike, and transitions have the furthest to go
_SAMPLED_PIECES = 30_000
_BATCH_PIECES = 768
_FEWEST_PIECES = 30_000  # of a pass: few windows are repeated
_HEAD_RATE, _TOP_RATE, _DECAY = 2e-3, 1e-4, 0.1
_WARM_UP_STEPS = 5
_FOLDS = 2
_MOST_PIECES = 300_000  # of a round, to bound its time


class Reader(nn.Module):
    """Frozen at first; after `thaw` it also trains the encoder's top layers."""

    heads: Any  # a ModuleList, which forgets that it holds heads
    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(self, backbone: Backbone, tagsets: Sequence[TagSet]) -> None:
        super().__init__()
        self.backbone, self.tagsets = backbone, tagsets
        self.heads = nn.ModuleList(Head(backbone.width, len(tagset)) for tagset in tagsets)
        self.top: Top | None = None
        self.register_buffer("centre", torch.zeros(backbone.width))
        self.register_buffer("spread", torch.ones(backbone.width))
        self.to(backbone.device)

    def start(self, windows: Sequence[Window], targets: Targets) -> None:
        """Standardise the states, a few of which dwarf the rest, and set the heads' first guess."""
        for head, tags in zip(self.heads, targets.tags, strict=True):
            head.start_at_shares(tags)
        if stride := -(-sum(len(each.pieces) for each in windows) // _SAMPLED_PIECES):
            sample = [self._states(batch) for batch in self.backbone.batches(windows[::stride])]
            spread, self.centre = torch.std_mean(torch.cat(sample).float(), 0, correction=0)
            self.spread = spread.clamp(min=1e-2)

    def thaw(self) -> None:
        self.top = self.top or Top(self.backbone)

    def transitions(self) -> list[np.ndarray]:
        return [head.transitions.detach().cpu().double().numpy() for head in self.heads]

    def forward(self, windows: Sequence[Window]) -> list[torch.Tensor]:
        """For each layer of labels, the (T, K) scores of the windows' tokens."""
        device, dtype = self.backbone.device, self.backbone.dtype
        lengths = torch.tensor([len(each.rows) for each in windows], device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            states = self._states(windows).to(dtype)
            states = (states - self.centre.to(dtype)) / self.spread.to(dtype)
            return [head(states, lengths) for head in self.heads]

    @torch.no_grad()
    def read(self, windows: Sequence[Window], scores: list[np.ndarray]) -> None:
        """Fill in the windows' rows of each layer's (tokens, tags) `scores`."""
        self.eval()
        for batch in self.backbone.batches(windows):
            rows = np.concatenate([each.rows for each in batch])
            for table, found in zip(scores, self(batch), strict=True):
                table[rows] = found.cpu().numpy()

    def lattices(self, windows: Sequence[Window], bounds: np.ndarray) -> list[Lattice]:
        """Each layer's chain over a corpus with these windows and unit bounds."""
        scores = [np.zeros((bounds[-1], len(tagset))) for tagset in self.tagsets]
        self.read(windows, scores)
        layers = zip(scores, self.tagsets, self.transitions(), strict=True)
        return [Lattice.of_scores(table, bounds, tagset, steps) for table, tagset, steps in layers]

    def loss(self, windows: Sequence[Window], targets: Targets) -> torch.Tensor:
        """The summed negative log-likelihood of the windows' targets."""
        total = torch.zeros((), device=self.backbone.device)
        for layer, (head, scores) in enumerate(zip(self.heads, self(windows), strict=True)):
            chains = targets.chains(windows, layer)
            if len(chains):
                total += crf_loss(
                    scores[chains.rows], head.transitions, chains, self.tagsets[layer]
                )
        return total

    def arrays(self) -> dict[str, np.ndarray]:
        return to_arrays(self.state_dict())

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.top = None
        if any(name.startswith("top.") for name in arrays):
            self.thaw()
        self.load_state_dict(to_tensors(arrays))

    def _states(self, windows: Sequence[Window]) -> torch.Tensor:
        """(T, width): each token is its first piece, at every tap."""
        taps = self.backbone.states(windows)
        if self.top:
            taps[-1] = self.top(windows, taps[-2])
        return first_pieces(taps, windows, self.backbone.dtype)


class Head(nn.Module):
    """A projection, dilated convolutions that see 15 tokens each way, and a CRF's scores."""

    def __init__(self, width: int, n_tags: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, _WIDTH)
        self.mix = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in _REACHES)
        self.score = nn.Linear(_WIDTH, n_tags)
        self.steps = nn.Parameter(torch.zeros(n_tags, n_tags))

    @property
    def transitions(self) -> torch.Tensor:
        return _TRANSITION_PACE * self.steps

    @torch.no_grad()
    def start_at_shares(self, tags: np.ndarray) -> None:
        """Begin by guessing how often each tag occurs. An even start floods the text with spans."""
        counts = np.bincount(tags[tags >= 0], minlength=len(self.steps)) + 1
        self.score.weight.zero_()
        self.score.bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))

    def forward(self, states: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """(T, K) scores from the (T, width) states of windows of these lengths, end to end."""
        # oneDNN compiles a kernel for each shape that it meets, so a blank window rounds T up.
        size, blank = len(states), -len(states) % _ROUND_TO
        states, lengths = pad(states, (0, 0, 0, blank)), pad(lengths, (0, 1), value=blank)
        place = torch.arange(len(states), device=states.device)
        ends = lengths.cumsum(0)
        before = (place - (ends - lengths).repeat_interleave(lengths))[:, None]
        after = (ends.repeat_interleave(lengths) - 1 - place)[:, None]
        hidden = dropout(gelu(self.project(states)).float(), _DROPOUT, self.training)
        for reach, mix in zip(_REACHES, self.mix, strict=True):
            left = hidden.roll(reach, 0) * (before >= reach)
            right = hidden.roll(-reach, 0) * (after >= reach)
            mixed = gelu(mix(torch.cat([left, hidden, right], 1)))
            hidden = hidden + dropout(mixed, _DROPOUT / 2, self.training)
        with torch.autocast(states.device.type, enabled=False):
            return self.score(hidden[:size])


class Top(nn.Module):
    """The layers between the last two taps.

    Architectures prepare masks and positions in their own ways, so the copy is run as a whole
    model, and its first layer's input is swapped for the cached states.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        if len(backbone.taps) < 2:
            raise InputError(f"{backbone.name} has too few layers to fine-tune. Leave it frozen.")
        model = deepcopy(backbone.model)
        self.layers = layer_list(model)
        del self.layers[: backbone.taps[-2]]
        model.float()
        self.layers.requires_grad_(True)
        # Not a submodule, so that only the tuned layers are trained and saved.
        self._run = lambda windows: model(
            **backbone.inputs([each.pieces for each in windows]), output_hidden_states=True
        )

    def forward(self, windows: Sequence[Window], below: list[torch.Tensor]) -> list[torch.Tensor]:
        def swap(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            states = pad_sequence(below, True).float()
            return (
                ((states, *args[1:]), kwargs)
                if args
                else (args, kwargs | {"hidden_states": states})
            )

        with self.layers[0].register_forward_pre_hook(swap, with_kwargs=True):
            return list(self._run(windows).hidden_states[-1])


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

    def share(step: int) -> float:
        return float(np.interp(step, [0, len(steps)], pace)) * min(1, (step + 1) / _WARM_UP_STEPS)

    schedule, total, tokens = LambdaLR(optimiser, share), 0.0, 0
    for step, batch in enumerate(steps):
        loss = reader.loss(batch, targets)
        if loss.requires_grad:
            (loss / _BATCH_PIECES).backward()
        optimiser.step()  # which passes over weights that have no gradient
        optimiser.zero_grad()
        schedule.step()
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
