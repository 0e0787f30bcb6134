"""Which device and precision to use."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from qdgan.errors import InputError

BYTES_A_WEIGHT = 20  # in training: itself, its gradient and two moments, and two halves for the products


def pick_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        raise InputError(f"This machine's torch finds no {name} device. Leave out --device, or choose cpu.")
    return torch.device(name)


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    # No cache: it would outlive a change of the weights.
    return torch.autocast(
        device.type, torch.bfloat16, enabled=precision != torch.float32, cache_enabled=False
    )


def free_memory(device: torch.device) -> int:
    """In bytes."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def check_memory(model: str, needed: float, device: torch.device, remedy: str) -> None:
    if needed > (free := free_memory(device)):
        raise InputError(
            f"Training {model} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are "
            f"free. {remedy}."
        )


@contextmanager
def enough_memory() -> Iterator[None]:
    """Running out of memory inside this block is the user's to mend."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # The CPU's allocator has no error type of its own.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(
            error
        ):
            raise
        raise InputError(
            "There is too little memory. Close other programs, or train again with fewer texts, a lower "
            "--batch-size, --prompt-length or --max-length, or a smaller model."
        ) from error


def pick_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 only where the hardware computes in it; emulated, it is slower than float32."""
    if name == "bfloat16" and device.type == "cpu" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise InputError("This processor cannot compute in bfloat16. Choose --precision auto or float32.")
    if name != "auto":
        native = name == "bfloat16"
    elif device.type == "cpu":
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32
