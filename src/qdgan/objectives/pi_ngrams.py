"""The π game on the 2- to 5-grams g of texts, where the data's probability p̃(g) is a count worth dividing by.

Equation 9 is a sum over g of p_G(g) log(1 + 1/u) ∇ log p_G(g). Real texts estimate it with a weight on each
token, and the generator's own samples with a reward.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qdgan.data.tokens import Indices, Tokens
from qdgan.objectives.counts import LONGEST, Counts, ngram_keys, places_in, slots

Floats = NDArray[np.float64]

ORDERS = range(2, LONGEST + 1)
REACH = 0.7  # a token gets this share of the next one's return
OWN_SLOTS = 1 << 20


def odds(log_probs: Floats, texts: Tokens, counts: Counts, pi: float, unseen: bool = False) -> Floats:
    """u of each n-gram, at its last token: [orders, tokens]. `unseen` texts are not among the counts.

    The generator is taken to write the first token as often as the data do, and the rest as in this text.
    """
    seen, places = counts[ngram_keys(texts)] + unseen, places_in(texts)
    sums, at = np.concatenate([[0], log_probs.cumsum()]), np.arange(len(places))
    ratios = []
    for order in ORDERS:
        first = at - np.minimum(places + 1, order - 1)
        starts = np.where(places < order - 1, counts.texts + unseen, seen[0, first])
        ratios.append(starts * np.exp(sums[at + 1] - sums[first + 1]) / seen[order - 1])
    u: Floats = np.stack(ratios) * ((1 - pi) / pi)
    return u.clip(1e-30, 1e30)


def token_weights(u: Floats, texts: Tokens) -> Floats:
    """The mean w of the n-grams that hold each token."""
    left = _left(texts)
    at, weights = np.arange(len(left)), np.zeros(len(left))
    for order, w in zip(ORDERS, u * np.log1p(1 / u), strict=True):
        reach = np.minimum(order, left)
        for ahead in range(order):
            weights += w.take(at + ahead, mode="clip") * (ahead < reach) / reach
    return weights / len(ORDERS)


def value(u: Floats) -> float:
    """The mean over n-grams of the function whose slope by log u is w. Higher is better for the generator."""
    return float((np.log1p(u) + u * np.log1p(1 / u)).mean())


def returns(samples: Tokens, counts: Counts, own: Tensor, drawn: float, pi: float) -> Floats:
    """Each token's advantage. `own` counts the n-grams of `drawn` recent samples; these are added to it."""
    keys = ngram_keys(samples)[1:]
    places = torch.from_numpy(slots(keys, len(own))).to(own.device)
    own.index_add_(0, places.flatten(), own.new_ones(places.numel()))
    # An n-gram that the data hold once is as likely chance as a rule, so it earns nothing.
    real = np.maximum(counts[keys] - 1, 0) / counts.texts
    rewards = np.log1p(pi / (1 - pi) * real * drawn / own[places].cpu().numpy()).mean(0)
    mask = np.arange(samples.lengths.max()) < samples.lengths[:, None]
    ahead = np.zeros(mask.shape)
    # Openings and endings earn more than the words between, which would make short texts pay.
    left = _left(samples)
    roles = np.where(left <= 2, LONGEST + left, np.minimum(places_in(samples), LONGEST))
    ahead[mask] = rewards - (np.bincount(roles, rewards) / np.bincount(roles).clip(1))[roles]
    for step in reversed(range(mask.shape[1] - 1)):
        ahead[:, step] += REACH * ahead[:, step + 1]
    advantages: Floats = ahead[mask] - ahead[mask].mean()
    return advantages * math.sqrt((1 - pi) / pi)


def _left(texts: Tokens) -> Indices:
    """How many tokens of its text remain at each token, itself included."""
    return texts.lengths.repeat(texts.lengths) - places_in(texts)
