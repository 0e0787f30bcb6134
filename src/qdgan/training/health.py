"""Whether a generator has collapsed, judged from its samples."""

import math
from collections.abc import Mapping, Sequence

from qdgan.data.tokens import Tokens

FACTOR = 2  # how far a figure may stray

Figures = Mapping[str, float]


def vital_signs(texts: Tokens) -> dict[str, float]:
    return {"unique": len(set(texts.as_bytes())) / len(texts), "length": texts.mean_length}


def collapse(history: Sequence[Figures], real: Figures) -> str | None:
    """Why the last of these figures show a collapse, if they do. The first are from before training.

    A fault that the start had already is no collapse, unless it has grown.
    """
    start, now = history[0], history[-1]

    def strays(key: str, norm: float) -> bool:
        was, has = (abs(math.log((figures[key] + 0.01) / (norm + 0.01))) for figures in (start, now))
        return has > max(math.log(FACTOR), 1.5 * was)

    if now["unique"] < min(start["unique"], real["unique"]) / FACTOR:
        return f"only {now['unique']:.0%} of its samples differ, against {real['unique']:.0%} of real texts"
    # A generator that fits the data has about this entropy.
    if strays("entropy", fitting := min(figures["valid-nll"] for figures in history)):
        return f"its entropy is {now['entropy']:.2f} nats a token, where {fitting:.2f} would fit the data"
    if strays("length", real["length"]):
        return f"its samples average {now['length']:.1f} tokens, against {real['length']:.1f} for real texts"
    return None
