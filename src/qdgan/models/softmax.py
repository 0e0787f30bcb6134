"""Operations on a block of logits, [rows, vocabulary], in plain torch for any device.

Each adds the float32 `bias` itself. `softmax_cpu` has the same functions, compiled.
"""

import torch
from torch import Tensor


def normalise(logits: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probability of each row's target, and each row's log-sum-exp."""
    scores = logits + bias
    log_totals = scores.logsumexp(1)
    return scores.gather(1, targets[:, None])[:, 0] - log_totals, log_totals


def differentiate(
    logits: Tensor, bias: Tensor, targets: Tensor, log_totals: Tensor, upstream: Tensor
) -> Tensor:
    """Overwrite `logits` with the gradient of `upstream` · log-probabilities, and return the bias's."""
    gradient = (logits + bias).sub_(log_totals[:, None]).exp_().mul_(-upstream[:, None])
    gradient.scatter_add_(1, targets[:, None], upstream[:, None])
    logits.copy_(gradient)
    return gradient.sum(0)


def draw(logits: Tensor, bias: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """One token a row, by inverting its cumulative distribution at `uniforms`, and its log-probability."""
    log_probs = (logits + bias).log_softmax(1)
    cumulative = log_probs.exp().cumsum(1)
    tokens = torch.searchsorted(cumulative, uniforms[:, None] * cumulative[:, -1:], right=True)
    return tokens[:, 0], log_probs.gather(1, tokens)[:, 0]
