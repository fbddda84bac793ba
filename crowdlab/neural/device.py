"""Which processor torch runs on."""

import torch

from crowdlab.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" CUDA, else Apple's MPS, else the CPU."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [kind for kind, found in present.items() if found]
    kind, _, number = name.partition(":")
    if name == "auto":
        return torch.device(usable[0])
    if kind not in usable or (number and not number.isdecimal()):
        raise InputError(f"There is no device {name!r} here. Choose auto, {' or '.join(usable)}.")
    return torch.device(name)
