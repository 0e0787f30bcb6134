"""Drawing the next token, or several candidates for it, under temperature, top-k and top-p."""

import torch
from torch import Tensor

from qdgan.decoding.options import Decoding
from qdgan.decoding.truncation import truncate
from qdgan.models.generator import Generator
from qdgan.models.output import IMPOSSIBLE

# Bounds the memory of a step. On the CPU, a block's logits and masses stay in cache.
CPU_LOGITS_AT_ONCE, DEVICE_LOGITS_AT_ONCE = 1 << 20, 1 << 24


def draw_candidates(
    generator: Generator, features: Tensor, uniforms: Tensor, decoding: Decoding
) -> tuple[Tensor, Tensor]:
    """A token for each number in `uniforms` [rows, candidates], and its log-probability as drawn."""
    vocabulary = generator.shape.vocabulary
    if uniforms.size(1) == 1 and not decoding.truncates(vocabulary):
        tokens, log_probs = generator.output.draw(features, uniforms[:, 0], decoding.temperature)
        return tokens[:, None], log_probs[:, None]
    size = -(-(CPU_LOGITS_AT_ONCE if features.is_cpu else DEVICE_LOGITS_AT_ONCE) // vocabulary)
    drawn = [
        _invert(_masses(generator, block, decoding), numbers)
        for block, numbers in zip(features.split(size), uniforms.split(size), strict=True)
    ]
    tokens, log_probs = map(torch.cat, zip(*drawn, strict=True))
    return tokens, log_probs


def _masses(generator: Generator, features: Tensor, decoding: Decoding) -> Tensor:
    """[rows, vocabulary], in proportion to each token's probability."""
    logits, vocabulary = generator.output(features).float(), generator.shape.vocabulary
    floors = logits.amin(1)
    logits += ~generator.output.writable * IMPOSSIBLE
    masses: Tensor = (logits if decoding.temperature == 1 else logits / decoding.temperature).softmax(1)
    if decoding.truncates(vocabulary):
        truncate(logits, masses, floors, min(decoding.top_k or vocabulary, vocabulary), decoding.top_p)
    return masses


def _invert(masses: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    cumulative = masses.cumsum(1)
    totals = cumulative[:, -1:]
    tokens = torch.searchsorted(cumulative, uniforms * totals, right=True)
    return tokens, (masses.gather(1, tokens) / totals).log()
