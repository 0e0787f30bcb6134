"""Drawing texts."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from qdgan.data.batching import Batch, longest_first
from qdgan.data.tokens import Indices, Tokens
from qdgan.decoding.beams import search
from qdgan.decoding.candidates import draw_candidates
from qdgan.decoding.likeliest import likeliest
from qdgan.decoding.loop import Choice, decode, rows_at_once
from qdgan.decoding.options import Decoding
from qdgan.decoding.penalties import Penalties
from qdgan.decoding.rejection import Rejection
from qdgan.decoding.samples import Samples
from qdgan.models.generator import Generator

MOST_UNIFORMS = 1 << 26  # random numbers for one pass; wide beams over long texts would need gigabytes


def sample(
    generator: Generator,
    count: int,
    temperature: float,
    rng: np.random.Generator,
    prefixes: Tokens | None = None,
    longest: int | None = None,
) -> Samples:
    """Draw texts from the generator's own distribution at `temperature`."""
    return Sampler(generator, Decoding(temperature=temperature, max_length=longest), rng).draw(
        count, prefixes
    )


class Sampler:
    """Draws texts under every dial. It keeps the thresholds of rejection from one call to the next."""

    def __init__(self, generator: Generator, decoding: Decoding, rng: np.random.Generator) -> None:
        self.generator, self.decoding, self.rng = generator, decoding, rng
        self.rejection = Rejection(self._continue, decoding.accept) if decoding.accept < 1 else None
        self.after_pass: Callable[[int], object] = lambda texts: None

    def texts_at_once(self, prompt_length: int = 0) -> int:
        width, longest = self.decoding.beams, self.decoding.max_length or self.generator.shape.longest
        room = MOST_UNIFORMS // (longest * width**2)
        return max(1, min(room, rows_at_once(self.generator, prompt_length) // width))

    def draw(self, count: int, prefixes: Tokens | None = None) -> Samples:
        """The samples do not carry the prompts of `prefixes`."""
        if prefixes is None:
            prefixes = Tokens(np.zeros(0, np.int32), np.zeros(count, np.int64))
        if self.rejection is not None:
            return self.rejection.accepted(prefixes)
        return self._continue(prefixes, np.arange(count))

    def _continue(self, prefixes: Tokens, rows: Indices) -> Samples:
        read = np.zeros(len(rows), np.int64) if prefixes.prompts is None else prefixes.prompts.lengths[rows]
        end, parts, passes = self.generator.shape.end, [], list(longest_first(read, self.texts_at_once))
        for own in passes:
            batch, log_probs = self._pass(Batch.of(prefixes, rows[own], self.generator.device))
            tokens, nll = batch.unpadded(), -log_probs.sum(1).cpu().double().numpy()
            cut = (tokens.ids[tokens.starts + tokens.lengths - 1] != end) & (end is not None)
            parts.append(Samples(tokens, nll, cut, np.zeros_like(tokens.lengths)))
            self.after_pass(len(own))
        drawn = Samples.joined(parts)
        return drawn if prefixes.prompts is None else drawn.take(np.concatenate(passes).argsort())

    @torch.no_grad()
    def _pass(self, prefixes: Batch) -> tuple[Batch, Tensor]:
        generator, decoding, count = self.generator, self.decoding, len(prefixes.tokens)
        if decoding.search:
            return likeliest(generator, prefixes, decoding)
        width, longest = decoding.beams, decoding.max_length or generator.shape.longest
        # Each text has its own random numbers, so a seed gives kindred texts at nearby settings.
        numbers = self.rng.random((count, longest, width, width), np.float32)
        uniforms = torch.from_numpy(numbers).to(generator.device)  # [texts, steps, beams, candidates]
        penalties = Penalties(generator, prefixes, decoding)

        def propose(features: Tensor, beams: Tensor, written: Tensor) -> tuple[Tensor, Tensor]:
            own = uniforms[beams % count, written.size(1), beams // count]
            return draw_candidates(generator, features, own, penalties, beams, written)

        def choose(features: Tensor, texts: Tensor, written: Tensor) -> Choice:
            tokens, log_probs = propose(features, texts, written)
            return Choice(tokens[:, 0], log_probs[:, 0])

        if width > 1:
            return search(generator, prefixes, width, propose, longest)
        return decode(generator, prefixes, choose, longest=longest)
