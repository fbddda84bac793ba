"""A model of the text alone: an encoder under one CRF head for each layer of labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice
from crowdlab.neural.encoder.backbone import Backbone
from crowdlab.neural.encoder.head import Head
from crowdlab.neural.encoder.targets import Targets
from crowdlab.neural.encoder.top import Top
from crowdlab.neural.encoder.windows import Window
from crowdlab.neural.lstm.crf import crf_loss

_SAMPLED_PIECES = 30_000
_SPAN_ODDS = 2.0  # F1 gains from any span likelier than half the F1 itself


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
        return [
            Lattice.of_scores(table, bounds, tagset, transitions)
            for table, tagset, transitions in zip(
                scores, self.tagsets, self.transitions(), strict=True
            )
        ]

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
        return {name: each.cpu().numpy().copy() for name, each in self.state_dict().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.top = None
        if any(name.startswith("top.") for name in arrays):
            self.thaw()
        self.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})

    def _states(self, windows: Sequence[Window]) -> torch.Tensor:
        """(T, width): each token is its first piece, at every tap."""
        taps = self.backbone.states(windows)
        if self.top:
            taps[-1] = self.top(windows, taps[-2])
        firsts = [[rows[w.starts] for rows, w in zip(tap, windows, strict=True)] for tap in taps]
        return torch.cat([torch.cat(tap).to(self.backbone.dtype) for tap in firsts], 1)


def choose_tags(lattice: Lattice) -> np.ndarray:
    """The valid tags that are likeliest one by one, leaning towards spans.

    The likeliest path would drop long spans, whose probability is spread over many possible edges.
    """
    leaning = lattice.posteriors + 1e-30
    leaning[:, 1:] *= _SPAN_ODDS
    return Lattice(leaning, lattice.bounds, (lattice.transitions > 0).astype(float)).best_tags()
