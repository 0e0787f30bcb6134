"""Quicker forms of the few operations on which a `transformers` model spends its time.

They replace torch's functions while the model runs, so they serve any architecture without changing its code.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from qdgan.models.dropout import dropout
from qdgan.models.held import times
from qdgan.models.output import IMPOSSIBLE
from qdgan.models.products import precision

MOST_SCORES = 640**2  # for one head of one text; past that, attention must not hold them all


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attn_mask: Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    **options: Any,
) -> Tensor:
    """Torch's. On the CPU in bfloat16, two plain products take half as long as its fused kernel."""
    size = queries.size(2), keys.size(2)
    halved = queries.is_cpu and precision(queries) == torch.bfloat16
    if not halved or queries.size(1) != keys.size(1) or size[0] * size[1] > MOST_SCORES:
        return F.scaled_dot_product_attention(
            queries, keys, values, attn_mask, is_causal=is_causal, scale=scale, **options
        )
    scores = (queries * (queries.size(3) ** -0.5 if scale is None else scale)) @ keys.mT
    if is_causal:
        attn_mask = torch.ones(size, dtype=torch.bool).tril()
    if attn_mask is not None:
        added = torch.where(attn_mask, 0, IMPOSSIBLE) if attn_mask.dtype == torch.bool else attn_mask
        scores += added.clamp(min=IMPOSSIBLE).to(scores.dtype)
    return scores.softmax(3) @ values


class Memory:
    """What an encoder made of the prompts. The rows that reply to one prompt share its keys and values."""

    def __init__(self, encoded: Tensor, mask: Tensor, cache: Any, sources: Tensor | None = None) -> None:
        self.encoded, self.mask, self.cache = encoded, mask, cache
        self.sources = sources  # each row's prompt, unless row i has prompt i
        if sources is not None:
            order = sources.argsort(stable=True)
            ranks = torch.arange(len(order), device=order.device)
            self.slots = (ranks - torch.searchsorted(sources[order], sources[order]))[order.argsort()]
            self.width = int(self.slots.max()) + 1

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float | None) -> Tensor:
        mask = self.mask[:, None, None]
        if self.sources is None:
            return attention(queries, keys, values, mask, scale=scale)
        # A prompt's rows, each at one step, attend as if they were the steps of one row.
        grouped = queries.new_zeros(len(keys), queries.size(1), self.width, queries.size(3))
        grouped[self.sources, :, self.slots] = queries[:, :, 0]
        attended = attention(grouped, keys, values, mask, scale=scale)
        return attended[self.sources, :, self.slots, None]


class Shortcuts(TorchFunctionMode):
    """It stops short of the output layer `head`, and keeps that layer's input as `features`."""

    features: Tensor

    def __init__(self, head: nn.Linear, rate: float, memory: Memory | None = None) -> None:
        self.head, self.rate, self.memory = head, rate, memory
        self.own: dict[Callable[..., Any], Callable[..., Tensor]] = {
            F.linear: self._linear,
            torch.addmm: self._addmm,
            F.dropout: self._dropout,
            F.scaled_dot_product_attention: self._attend,
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.own.get(func, func)(*args, **(kwargs or {}))

    def _linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if weight is self.head.weight:
            self.features = inputs
            return inputs.new_empty(len(inputs), 0, len(weight))
        if not isinstance(weight, nn.Parameter):
            return F.linear(inputs, weight, bias)
        return times(inputs, weight, bias, transposed=True)

    def _addmm(self, bias: Tensor, inputs: Tensor, weight: Tensor, **scales: Any) -> Tensor:
        """GPT-2's linear layers."""
        if scales or not isinstance(weight, nn.Parameter):
            return torch.addmm(bias, inputs, weight, **scales)
        return times(inputs, weight, bias)

    def _dropout(self, inputs: Tensor, p: float, **_: bool) -> Tensor:
        """At the run's rate, wherever the model has any outside attention."""
        return dropout(inputs, self.rate) if p and self.rate else inputs

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, **options: Any) -> Tensor:
        if self.memory is not None and any(keys is layer.keys for layer in self.memory.cache.layers):
            return self.memory.attend(queries, keys, values, options.get("scale"))
        return attention(queries, keys, values, **options)
