"""Drawing texts."""

import numpy as np
import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.data.tokens import Indices, Tokens
from qdgan.decoding.beams import search
from qdgan.decoding.candidates import draw_candidates
from qdgan.decoding.loop import Choice, decode, rows_at_once
from qdgan.decoding.options import Decoding
from qdgan.decoding.rejection import Rejection
from qdgan.decoding.samples import Samples
from qdgan.models.generator import Generator


def sample(
    generator: Generator,
    count: int,
    temperature: float,
    rng: np.random.Generator,
    prefixes: Tokens | None = None,
) -> Samples:
    """Draw texts from the generator's own distribution at `temperature`."""
    return Sampler(generator, Decoding(temperature=temperature), rng).draw(count, prefixes)


class Sampler:
    """Draws texts under every dial. It keeps the thresholds of rejection from one call to the next."""

    def __init__(self, generator: Generator, decoding: Decoding, rng: np.random.Generator) -> None:
        self.generator, self.decoding, self.rng = generator, decoding, rng
        self.rejection = Rejection(self._continue, decoding.accept) if decoding.accept < 1 else None

    @property
    def texts_at_once(self) -> int:
        return max(1, rows_at_once(self.generator) // self.decoding.beams)

    def draw(self, count: int, prefixes: Tokens | None = None) -> Samples:
        if prefixes is None:
            prefixes = Tokens(np.zeros(0, np.int32), np.zeros(count, np.int64))
        if self.rejection is not None:
            return self.rejection.accepted(prefixes)
        return self._continue(prefixes, np.arange(count))

    def _continue(self, prefixes: Tokens, rows: Indices) -> Samples:
        size, end, parts = self.texts_at_once, self.generator.shape.end, []
        for first in range(0, len(rows), size):
            batch, log_probs = self._pass(
                Batch.of(prefixes, rows[first : first + size], self.generator.device)
            )
            tokens, nll = batch.unpadded(), -log_probs.sum(1).cpu().double().numpy()
            cut = (tokens.ids[tokens.starts + tokens.lengths - 1] != end) & (end is not None)
            parts.append(Samples(tokens, nll, cut, np.zeros_like(tokens.lengths)))
        return Samples.joined(parts)

    @torch.no_grad()
    def _pass(self, prefixes: Batch) -> tuple[Batch, Tensor]:
        generator, count, width = self.generator, len(prefixes.tokens), self.decoding.beams
        # Each text has its own random numbers, so a seed gives kindred texts at nearby settings.
        numbers = self.rng.random((count, generator.shape.longest, width, width), np.float32)
        uniforms = torch.from_numpy(numbers).to(generator.device)  # [texts, steps, beams, candidates]

        def propose(features: Tensor, beams: Tensor, step: int) -> tuple[Tensor, Tensor]:
            own = uniforms[beams % count, step, beams // count]
            return draw_candidates(generator, features, own, self.decoding)

        def choose(features: Tensor, texts: Tensor, step: int) -> Choice:
            tokens, log_probs = propose(features, texts, step)
            return Choice(tokens[:, 0], log_probs[:, 0])

        if width > 1:
            return search(generator, count, width, propose, prefixes)
        return decode(generator, count, choose, prefixes)
