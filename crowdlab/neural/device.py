"""Which processor torch runs on."""

import torch

from crowdlab.core.errors import InputError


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
