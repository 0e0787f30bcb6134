"""Operations on a block of logits, [rows, vocabulary], in plain torch for any device.

Each adds the float32 `bias` itself, and may overwrite the block.
`softmax_cpu` has the same functions, compiled.
"""

import torch
from torch import Tensor


def normalise(logits: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probability of each row's target, and the row's total mass.

    `logits` become the slopes: `total * (softmax - one_hot(target))`.
    """
    scores = logits + bias
    scores -= scores.amax(1, keepdim=True)
    at_targets = scores.gather(1, targets[:, None])[:, 0]
    totals = scores.exp_().sum(1)
    logits.copy_(scores.scatter_add_(1, targets[:, None], -totals[:, None]))
    return at_targets - totals.log(), totals


def draw(logits: Tensor, bias: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """One token a row, by inverting its cumulative distribution at `uniforms`, and its log-probability."""
    log_probs = (logits + bias).log_softmax(1)
    cumulative = log_probs.exp().cumsum(1)
    tokens = torch.searchsorted(cumulative, uniforms[:, None] * cumulative[:, -1:], right=True)
    return tokens[:, 0], log_probs.gather(1, tokens)[:, 0]


def diverge(logits: Tensor, bias: Tensor, others: Tensor, other_bias: Tensor) -> Tensor:
    """KL(each row's distribution || that of `others`). `logits` become its gradient."""
    log_probs = (logits + bias).log_softmax(1)
    gaps, probs = log_probs - (others + other_bias).log_softmax(1), log_probs.exp()
    divergences = (probs * gaps).sum(1)
    logits.copy_(probs * (gaps - divergences[:, None]))
    return divergences
