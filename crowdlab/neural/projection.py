"""An encoder's states of each token, cut down to their main directions."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from crowdlab.neural.backbone import Backbone
from crowdlab.neural.windows import Window

_SAMPLED_PIECES = 30_000


def main_directions(
    backbone: Backbone, windows: Sequence[Window], tokens: np.ndarray, count: int
) -> np.ndarray:
    """(width, at most `count`): the directions in which these tokens' states differ most."""
    windows = [each for each in windows if np.isin(each.rows, tokens).any()]
    stride = -(-sum(len(each.pieces) for each in windows) // _SAMPLED_PIECES)
    rows, states = zip(*_states(backbone, windows[::stride]), strict=True)
    sample = torch.cat(states)
    spread = sample.std(0, correction=0).clamp(min=1e-2)  # a few states dwarf the rest
    sample = (sample / spread)[torch.from_numpy(np.isin(np.concatenate(rows), tokens))]
    return (torch.pca_lowrank(sample, min(count, *sample.shape))[2] / spread[:, None]).numpy()


def project(backbone: Backbone, windows: Sequence[Window], basis: np.ndarray) -> np.ndarray:
    """A row for each token of the windows' corpus."""
    tokens = np.zeros((sum(len(each.rows) for each in windows), basis.shape[1]), np.float32)
    for rows, states in _states(backbone, windows):
        tokens[rows] = states.numpy() @ basis
    return tokens


def _states(
    backbone: Backbone, windows: Sequence[Window]
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    for batch in backbone.batches(windows):
        states = backbone.token_states(batch).float().cpu()
        yield np.concatenate([each.rows for each in batch]), states
