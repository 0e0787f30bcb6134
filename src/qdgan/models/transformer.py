"""The decoder-only Transformer generator."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qdgan.models.generator import Generator, Shape, State

HEAD_SIZE = 32


def heads_for(hidden: int) -> int:
    return max(n for n in range(1, max(2, hidden // HEAD_SIZE) + 1) if hidden % n == 0)


def positions(first: int, count: int, hidden: int, device: torch.device) -> Tensor:
    """Sines and cosines, which unlike learnt positions set no limit on length."""
    feature = torch.arange(hidden, device=device)
    position = torch.arange(first, first + count, device=device)[:, None]
    return torch.sin(position * 1e-4 ** (feature / hidden) + feature % 2 * (torch.pi / 2))


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.is_cpu:  # where attention over short texts is several times slower in bfloat16
        queries, keys, values = queries.float(), keys.float(), values.float()
    with torch.autocast("cpu", enabled=False):
        return F.scaled_dot_product_attention(queries, keys, values, is_causal=queries.size(2) > 1)


class Block(nn.Module):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, 3 * hidden))
        self.merge = nn.Linear(hidden, hidden)
        self.mlp = nn.Sequential(
            nn.LayerNorm(hidden), nn.Linear(hidden, 4 * hidden), nn.ReLU(), nn.Linear(4 * hidden, hidden)
        )

    def forward(self, x: Tensor, past: Tensor, drop: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        # [rows, steps, 3 hidden] to [rows, 3, heads, steps, head size]
        projected = self.project(x).unflatten(2, (3, self.heads, -1)).permute(0, 2, 3, 1, 4)
        past = torch.cat([past.to(projected.dtype), projected[:, 1:]], dim=3)
        attended = _attend(projected[:, 0], *past.unbind(1))
        x = x + drop(self.merge(attended.transpose(1, 2).flatten(2)))
        return x + drop(self.mlp(x)), past


class Transformer(Generator):
    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__(shape, dropout)
        hidden = shape.hidden
        self.heads = heads_for(hidden)
        self.blocks = nn.ModuleList(Block(hidden, self.heads) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(hidden)

    def start(self, rows: int) -> State:
        """Each block's keys and values, [rows, 2, heads, steps so far, head size]."""
        empty = self.output.weight.new_zeros(rows, 2, self.heads, 0, self.shape.hidden // self.heads)
        return (empty,) * len(self.blocks)

    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        x, after = inputs + positions(state[0].size(3), inputs.size(1), inputs.size(2), self.device), []
        for block, before in zip(self.blocks, state, strict=True):
            x, past = block(x, before, self.drop)
            after.append(past)
        return self.norm(x), tuple(after)
