"""Several processes that train one run, as `torchrun` and `accelerate launch` start them.

Each takes a shard of every batch. All that they tell each other starts with `exchange`, so one that has
failed can say so in whichever exchange the others have reached. With one process, nothing here costs time.
"""

import atexit
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from typing import Any

import safetensors.torch
import torch
import torch.distributed as dist
from torch import Tensor

from qdgan.errors import InputError, ToldElsewhere
from qdgan.progress import hushed

LONGEST_WAIT = timedelta(hours=12)  # the others wait while the first validates and saves
FAULT, INTERRUPT = "a fault", "Ctrl-C"


@dataclass
class Group:
    rank: int = 0
    size: int = 1
    # Whether the others can be told of an error: not once they know, or in the middle of an exchange.
    listening: bool = True


_group: ContextVar[Group | None] = ContextVar("group", default=None)
_share: ContextVar[float] = ContextVar("share", default=1.0)


def _current() -> Group:
    return _group.get() or Group()


def rank() -> int:
    return _current().rank


def count() -> int:
    return _current().size


def is_first() -> bool:
    """Only the first process writes and speaks."""
    return rank() == 0


@contextmanager
def together() -> Iterator[None]:
    """Inside this block, the launcher's processes work as one. An error in any ends it in all."""
    if int(os.environ.get("WORLD_SIZE", "1")) < 2 or not {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        yield
        return
    group = replace(_join())
    before = _group.set(group)
    try:
        with nullcontext() if is_first() else hushed(bars=True):
            yield
        wait("the end")
    except BaseException as error:
        if group.listening:
            message = str(error) if isinstance(error, InputError) else repr(error)
            with suppress(InputError):
                _gather(json.dumps([INTERRUPT if isinstance(error, KeyboardInterrupt) else FAULT, message]))
            if isinstance(error, InputError) and not is_first():
                raise ToldElsewhere(message) from error
        raise
    finally:
        _group.reset(before)


@cache
def _join() -> Group:
    if not dist.is_initialized():
        gpus = torch.cuda.is_available() and dist.is_nccl_available()
        with _connection():
            dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=LONGEST_WAIT)
        atexit.register(dist.destroy_process_group)
    return Group(dist.get_rank(), dist.get_world_size())


@cache
def _messages() -> Any:
    """Messages go by the CPU, which a caller's own group may not serve."""
    return dist.new_group(backend="gloo", timeout=LONGEST_WAIT)


def claim(device: torch.device) -> None:
    """Give this process a GPU of its own."""
    if count() > 1 and device.type == "cuda":
        if (local := int(os.environ.get("LOCAL_RANK", "0"))) >= (gpus := torch.cuda.device_count()):
            raise InputError(
                f"This machine has more processes than its {gpus} GPUs. Start fewer, or give --device cpu."
            )
        torch.cuda.set_device(local)


def exchange(topic: str, value: Any = None) -> list[Any]:
    """Each process's `value`, which JSON must be able to hold. All must have come to the same `topic`."""
    if count() == 1:
        return [value]
    topics, values = zip(*map(json.loads, _gather(json.dumps([topic, value]))), strict=True)
    if {*topics} == {topic}:
        return list(values)
    _current().listening = False
    kind = InputError if is_first() else ToldElsewhere
    if FAULT in topics:
        raise kind(f"Process {topics.index(FAULT)}: {values[topics.index(FAULT)]}")
    if INTERRUPT in topics:
        raise KeyboardInterrupt
    raise kind(
        f"The processes are out of step, at {' and at '.join(sorted({*topics}))}. A method must take the "
        "same updates in each. Train this one in a single process."
    )


def wait(topic: str) -> None:
    """Until all have come here."""
    exchange(topic)


def collect(topic: str, tensors: dict[str, Tensor]) -> list[dict[str, Tensor]]:
    """Each process's tensors, on the CPU. Their shapes may differ."""
    if count() == 1:
        return [tensors]
    data = safetensors.torch.save(
        {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
    )
    wait(topic)
    return list(map(safetensors.torch.load, _gather(data)))


@torch.no_grad()
def add_up(topic: str, tensors: Iterable[Tensor], weight: float) -> None:
    """Replace each tensor by the weighted sum of all processes', which is the same in each to the bit."""
    if count() == 1:
        return
    wait(topic)
    with _connection():
        for tensor in tensors:
            total = (tensor if tensor.is_cuda else tensor.cpu()).contiguous().mul_(weight)
            dist.all_reduce(total, group=None if total.is_cuda else _messages())
            tensor.copy_(total)


def follow_first(topic: str, tensors: Iterable[Tensor]) -> None:
    """Give the real-valued tensors the first process's values."""
    if count() > 1 and (real := [tensor for tensor in tensors if tensor.is_floating_point()]):
        if not is_first():
            for tensor in real:
                tensor.detach().zero_()
        add_up(topic, real, 1.0)


@contextmanager
def sharded(share: float) -> Iterator[None]:
    """Inside this block, the process holds this share of a batch's texts."""
    before = _share.set(share)
    try:
        yield
    finally:
        _share.reset(before)


def share() -> float:
    return _share.get()


def shards(tensor: Tensor) -> list[Tensor]:
    """This tensor from each shard of the batch, for a loss that depends on all of them.

    Every process computes that same loss, and its gradient reaches the process's own shard. It is scaled
    up there, since the loop counts each process by its share.
    """
    if share() == 1:
        return [tensor]
    parts = [part["shard"].to(tensor.device) for part in collect("the shards", {"shard": tensor})]
    parts[rank()] = tensor
    if tensor.requires_grad:
        parts[rank()], scale = tensor.clone(), 1 / share()
        parts[rank()].register_hook(lambda gradient: gradient * scale)
    return parts


def _gather(message: str | bytes) -> list[bytes]:
    data = message.encode() if isinstance(message, str) else message
    with _connection():
        sizes = [int(size) for size in _all(torch.tensor([len(data)]))]
        parts = _all(torch.frombuffer(bytearray(data.ljust(max(sizes))), dtype=torch.uint8))
    return [part[:size].numpy().tobytes() for part, size in zip(parts, sizes, strict=True)]


def _all(tensor: Tensor) -> list[Tensor]:
    parts = [torch.empty_like(tensor) for _ in range(count())]
    dist.all_gather(parts, tensor, _messages())
    return parts


@contextmanager
def _connection() -> Iterator[None]:
    group = _current()
    group.listening = False
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # Gloo has no narrower type
        raise InputError(
            f"Process {group.rank} lost touch with the others ({' '.join(str(error).split()):.160}). "
            "One may have been killed. Start them again, with --resume."
        ) from error
    group.listening = True
