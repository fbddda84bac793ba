"""The small network that scores tags from an encoder's states."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import gelu, pad

_WIDTH = 64
_REACHES = (1, 2, 4, 8)
_DROPOUT = 0.5
_ROUND_TO = 64
_TRANSITION_PACE = 10.0  # Adam moves all weights alike, and transitions have the furthest to go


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
        hidden = self._drop(gelu(self.project(states)).float(), _DROPOUT)
        for reach, mix in zip(_REACHES, self.mix, strict=True):
            left = hidden.roll(reach, 0) * (before >= reach)
            right = hidden.roll(-reach, 0) * (after >= reach)
            mixed = gelu(mix(torch.cat([left, hidden, right], 1)))
            hidden = hidden + self._drop(mixed, _DROPOUT / 2)
        with torch.autocast(states.device.type, enabled=False):
            return self.score(hidden[:size])

    def _drop(self, values: torch.Tensor, share: float) -> torch.Tensor:
        """Dropout, whose own mask is several times slower to draw on a CPU."""
        if not self.training:
            return values
        return values * (torch.rand(values.shape, device=values.device) >= share) / (1 - share)
