"""A trainable copy of an encoder's top layers, which starts from the cached states below them."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from crowdlab.core.errors import InputError
from crowdlab.neural.encoder.backbone import Backbone, layer_list
from crowdlab.neural.encoder.windows import Window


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
