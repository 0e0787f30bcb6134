"""Top-k (Fan et al. 2018) and nucleus (Holtzman et al. 2020) truncation of a block of distributions."""

from typing import Any

from numba import prange
from torch import Tensor

from qdgan.models.compiled import Array, f32, inline, kernel, run

MOST_HALVINGS = 48  # only equal logits need them all


def truncate(logits: Tensor, masses: Tensor, floors: Tensor, top_k: int, top_p: float) -> None:
    """Zero the `masses` [rows, vocabulary] of all but the `top_k` likeliest tokens, then of all but the
    fewest that hold `top_p` of the rest. Tokens that tie with the last one stay.

    Tokens rank by `logits`, since an extreme temperature rounds their masses to the same number. In each row,
    no token that has mass lies below `floors`.
    """
    if logits.is_cpu:
        run(_truncate, logits, masses, floors, logits.amax(1), f32(top_k), f32(top_p))
    else:
        truncate_by_sorting(logits, masses, top_k, top_p)


def truncate_by_sorting(logits: Tensor, masses: Tensor, top_k: int, top_p: float) -> None:
    ranked, order = logits.topk(top_k)
    cutoffs = ranked[:, -1:]
    masses *= logits >= cutoffs
    if top_p < 1:
        short = masses.gather(1, order).cumsum(1)[:, :-1] < top_p * masses.sum(1, keepdim=True)
        masses *= logits >= ranked.gather(1, short.sum(1, keepdim=True))


@inline
def _tally(logits: Array, masses: Array, cutoff: Any) -> tuple[Any, Any]:
    """The count and the mass of the tokens from `cutoff` up. In float32, so that the loop vectorises."""
    count, total = f32(0), f32(0)
    for v in range(len(logits)):
        kept = f32(1) if logits[v] >= cutoff else f32(0)
        count += kept
        total += kept * masses[v]
    return count, total


@inline
def _cutoff(logits: Array, masses: Array, low: Any, high: Any, count: Any, share: Any) -> Any:
    """The logit that keeps the fewest tokens which reach either `count` or `share` of the mass above `low`.

    Halving the range takes about 15 vectorised passes, which together cost far less than a sort.
    """
    enough, total = _tally(logits, masses, low)
    too_few = f32(0)
    for _ in range(MOST_HALVINGS):
        if enough - too_few <= 1 or enough == count:
            break
        middle = f32((low + high) / 2)
        found, mass = _tally(logits, masses, middle)
        if found >= count or (found > 0 and mass >= share * total):
            low, enough = middle, found
        else:
            high, too_few = middle, found
    return low


@inline
def _truncate_row(logits: Array, masses: Array, low: Any, top: Any, top_k: Any, top_p: Any) -> None:
    high, never = f32(2 * abs(top) + 1), f32(2 * len(logits))
    if top_k < len(logits):
        low = _cutoff(logits, masses, low, high, top_k, never)
    if top_p < 1:
        low = _cutoff(logits, masses, low, high, never, top_p)
    for v in range(len(logits)):
        masses[v] = masses[v] if logits[v] >= low else f32(0)


@kernel
def _truncate(logits: Array, masses: Array, floors: Array, tops: Array, top_k: Any, top_p: Any) -> None:
    for i in prange(len(logits)):
        _truncate_row(logits[i], masses[i], floors[i], tops[i], top_k, top_p)
