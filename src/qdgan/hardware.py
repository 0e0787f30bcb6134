"""Which device and precision to use."""

import torch

from qdgan.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        raise InputError(f"This machine's torch finds no {name} device. Leave out --device, or choose cpu.")
    return torch.device(name)


def pick_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 only where the hardware computes in it; emulated, it is slower than float32."""
    if name != "auto":
        native = name == "bfloat16"
    elif device.type == "cpu":
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32
