"""Which processor torch runs on, and how weights move between it and NumPy."""

from typing import Annotated

import torch

from crowdlab.core.errors import InputError
from crowdlab.core.settings import About
from crowdlab.storage.models import Arrays

Device = Annotated[str, About("auto, cpu, cuda or mps")]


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


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor has instructions for it. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        fast = device.type == "cpu" and torch.backends.mkldnn.is_available() and has_instructions()
    return torch.bfloat16 if fast else torch.float32


def to_arrays(tensors: dict[str, torch.Tensor]) -> Arrays:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def to_tensors(arrays: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
