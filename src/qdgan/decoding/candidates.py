"""Drawing the next token, or several candidates for it, under temperature, top-k and top-p."""

import torch
from torch import Tensor

from qdgan.decoding.penalties import Penalties
from qdgan.decoding.truncation import truncate
from qdgan.models.generator import Generator
from qdgan.models.output import IMPOSSIBLE

# Bounds the memory of a step. On the CPU, a block's logits and masses stay in cache.
CPU_LOGITS_AT_ONCE, DEVICE_LOGITS_AT_ONCE = 1 << 20, 1 << 24


def draw_candidates(
    generator: Generator,
    features: Tensor,
    uniforms: Tensor,
    penalties: Penalties,
    texts: Tensor,
    written: Tensor,
) -> tuple[Tensor, Tensor]:
    """A token for each number in `uniforms` [rows, candidates], and its log-probability as drawn."""
    vocabulary, decoding = generator.shape.vocabulary, penalties.decoding
    if uniforms.size(1) == 1 and not decoding.truncates(vocabulary) and not decoding.penalises:
        tokens, log_probs = generator.output.draw(features, uniforms[:, 0], decoding.temperature)
        return tokens[:, None], log_probs[:, None]
    size = -(-(CPU_LOGITS_AT_ONCE if features.is_cpu else DEVICE_LOGITS_AT_ONCE) // vocabulary)
    size, drawn = max(size, generator.shape.hidden // 4), []  # each block reads the whole matrix
    for block, numbers, own in zip(
        features.split(size), uniforms.split(size), texts.split(size), strict=True
    ):
        logits = generator.output(block).float()
        floors = logits.amin(1)
        penalties.apply(logits, own, written)
        if decoding.repetition_penalty != 1:
            floors = logits.where(logits > IMPOSSIBLE / 1e3, torch.inf).amin(1).minimum(floors)
        masses = (logits if decoding.temperature == 1 else logits / decoding.temperature).softmax(1)
        if decoding.truncates(vocabulary):
            truncate(logits, masses, floors, min(decoding.top_k or vocabulary, vocabulary), decoding.top_p)
        drawn.append(_invert(masses, numbers))
    tokens, log_probs = map(torch.cat, zip(*drawn, strict=True))
    return tokens, log_probs


def _invert(masses: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    cumulative = masses.cumsum(1)
    totals = cumulative[:, -1:]
    tokens = torch.searchsorted(cumulative, uniforms * totals, right=True)
    return tokens, (masses.gather(1, tokens) / totals).log()
