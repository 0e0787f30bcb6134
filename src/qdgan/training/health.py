"""Whether a generator has collapsed, judged from its samples."""

import math
from collections.abc import Mapping, Sequence

from qdgan.decoding.samples import Samples

FACTOR = 2  # how far a figure may stray


def vital_signs(drawn: Samples) -> dict[str, float]:
    tokens = drawn.tokens
    return {
        "entropy": float(drawn.nll.sum() / len(tokens.ids)),
        "unique": len(set(tokens.as_bytes())) / len(tokens),
        "length": tokens.mean_length,
    }


def collapse(history: Sequence[Mapping[str, float]], real_length: float) -> str | None:
    """Why the last of these figures show a collapse, if they do. The first are from before training."""
    start, now = history[0], history[-1]
    # A generator that fits the data has about this entropy.
    fitting = min(figures["valid-nll"] for figures in history)
    if now["unique"] < start["unique"] / FACTOR:
        return f"only {now['unique']:.0%} of its samples differ, against {start['unique']:.0%} at the start"
    if _stray(now["entropy"], fitting) > max(math.log(FACTOR), 1.5 * _stray(start["entropy"], fitting)):
        return f"its entropy is {now['entropy']:.2f} nats a token, where {fitting:.2f} would fit the data"
    if _stray(now["length"], real_length) > max(math.log(FACTOR), 1.5 * _stray(start["length"], real_length)):
        return f"its samples average {now['length']:.1f} tokens, against {real_length:.1f} for real texts"
    return None


def _stray(value: float, norm: float) -> float:
    return abs(math.log((value + 1e-9) / (norm + 1e-9)))
