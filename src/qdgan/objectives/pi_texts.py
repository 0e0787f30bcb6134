"""The π game on whole texts, which needs only a batch's log-probabilities. `pi` has the equations."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from qdgan.errors import InputError


def log_weights(log_ratios: Tensor, pi: float) -> Tensor:
    """log w from log r, exact where r and w themselves would underflow."""
    if pi == 0:
        return torch.zeros_like(log_ratios)
    log_u = (log_ratios + (math.log1p(-pi) - math.log(pi))).clamp(max=40)  # from there on w is 1
    return log_u + F.softplus(-log_u, threshold=40).log()


def pi_loss(
    token_log_probs: Tensor,
    mask: Tensor,
    pi: float = 0.5,
    *,
    estimator: str = "batch",
    data_log_probs: Tensor | float | None = None,
    normalise: bool = True,
) -> Tensor:
    """The weighted negative log-likelihood per token of a batch of real texts. π = 0 is plain MLE.

    `token_log_probs` and `mask` are [texts, steps]; the mask is true or 1 at real tokens.

    The `batch` estimator of r compares each text's mean token log-probability with the others' in the
    batch, so it needs several texts. The `literal` one is the paper's: it takes log p̃, log(count / N), as
    `data_log_probs`. On real text its r is near e^-100, one text takes all the weight, and little is learnt.

    The weights are scaled to a mean of 1. Without `normalise` they stay as they are and the loss is per
    text, so that its gradient is the paper's.
    """
    if not 0 <= pi < 1:
        raise InputError(f"pi cannot be {pi}. Choose from 0, which is MLE, up to just below 1.")
    if token_log_probs.ndim != 2 or token_log_probs.shape != mask.shape:
        raise InputError(
            "token_log_probs and mask must both be [texts, steps], not "
            f"{list(token_log_probs.shape)} and {list(mask.shape)}. Gather each real token's log-probability."
        )
    precision = torch.promote_types(token_log_probs.dtype, torch.float32)
    text_log_probs = token_log_probs.where(mask.bool(), 0).sum(1, dtype=precision)
    with torch.no_grad():
        lengths = mask.sum(1)
        # Rows that are all padding take no part.
        empty, texts = lengths == 0, lengths.count_nonzero()
        if estimator == "batch":
            scores = (text_log_probs / lengths).masked_fill(empty, -math.inf)
            log_ratios = scores.log_softmax(0) + texts.log()
        elif estimator == "literal" and data_log_probs is not None:
            log_ratios = text_log_probs - data_log_probs
        else:
            raise InputError("Choose estimator='batch', or 'literal' with data_log_probs=log(count / N).")
        log_w = log_weights(log_ratios, pi).masked_fill(empty, -math.inf)
        weights = log_w.softmax(0) * (texts / lengths.sum()) if normalise else log_w.exp() / texts
    return -(weights.nan_to_num() * text_log_probs).sum()
