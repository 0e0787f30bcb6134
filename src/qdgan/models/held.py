"""Products with large weights that serve many steps of one pass.

Under autocast, each step of decoding would cast every weight again, and add a whole matrix to its gradient.
Inside `holding`, a weight is cast once, and its gradient is one product over all its uses.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from qdgan.models.products import precision, product

Uses = list[tuple[Tensor, Tensor]]  # the gradient is the sum of left.T @ right
_held: ContextVar[dict[tuple[int, bool], tuple[Tensor, Uses]] | None] = ContextVar("held", default=None)


@contextmanager
def holding() -> Iterator[None]:
    """No weight may change inside this block."""
    outer = _held.get()
    before = _held.set({} if outer is None else outer)
    try:
        yield
    finally:
        _held.reset(before)


def cast(weight: Tensor) -> tuple[Tensor, Uses]:
    held, key = _held.get(), (id(weight), torch.is_grad_enabled())
    held = {} if held is None else held
    if key not in held:
        uses: Uses = []
        held[key] = _Cast.apply(weight, precision(weight), uses), uses
    return held[key]


def times(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, transposed: bool = False) -> Tensor:
    """`inputs @ weight + bias`, or with `weight.T`."""
    matrix, uses = cast(weight)
    rows = inputs.flatten(0, -2).to(matrix.dtype)
    result: Tensor = _Times.apply(rows, matrix, bias, transposed, uses)
    return result.view(*inputs.shape[:-1], -1)


class _Cast(torch.autograd.Function):
    """Autograd reaches it only after every use."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, dtype: torch.dtype, uses: Uses) -> Tensor:
        ctx.uses = uses
        ctx.set_materialize_grads(False)
        return weight.detach().to(dtype)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, None, None]:
        if not ctx.uses:
            return None, None, None
        left, right = (torch.cat(side) if len(side) > 1 else side[0] for side in zip(*ctx.uses, strict=True))
        ctx.uses.clear()
        return product(left.T, right), None, None


class _Times(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, matrix: Tensor, bias: Tensor | None, transposed: bool, uses: Uses
    ) -> Tensor:
        ctx.save_for_backward(rows, matrix)
        ctx.transposed, ctx.uses = transposed, uses
        return product(rows, matrix.T if transposed else matrix, bias)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, None, Tensor | None, None, None]:
        rows, matrix = ctx.saved_tensors
        wants_rows, wants_matrix, wants_bias, *_ = ctx.needs_input_grad
        if wants_matrix:
            ctx.uses.append((upstream, rows) if ctx.transposed else (rows, upstream))
        d_rows = product(upstream, matrix if ctx.transposed else matrix.T) if wants_rows else None
        return d_rows, None, upstream.sum(0) if wants_bias else None, None, None
