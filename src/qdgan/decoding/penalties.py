"""What a text may not write, or more or less readily, given what it has written."""

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.decoding.options import Decoding
from qdgan.models.generator import Generator
from qdgan.models.output import IMPOSSIBLE


class Penalties:
    """As in `transformers`, the start tokens count as written, and so does a decoder's prompt."""

    def __init__(self, generator: Generator, prefixes: Batch, decoding: Decoding) -> None:
        self.decoding, self.end, self.given = decoding, generator.shape.end, prefixes.mask.sum(1)
        self.history = generator.history(prefixes.first(0) if prefixes.prompts is None else prefixes.prompts)
        self.unwritable = (~generator.output.writable).nonzero()[:, 0]
        self.prompts = prefixes.prompts

    def apply(self, scores: Tensor, texts: Tensor, written: Tensor) -> None:
        """Change `scores` [rows, vocabulary]. Text t began with prefix t, modulo their count."""
        decoding, roots = self.decoding, texts % len(self.given)
        if decoding.prompt_bonus and self.prompts is not None:
            scores += decoding.prompt_bonus * _echoes(self.prompts.select(roots), written[texts], scores)
        scores[:, self.unwritable] = IMPOSSIBLE
        if self.end is not None and decoding.min_length:
            scores[written.size(1) - self.given[roots] < decoding.min_length, self.end] = IMPOSSIBLE
        penalty, size = decoding.repetition_penalty, decoding.no_repeat_ngram
        if penalty == 1 and not size:
            return
        seen = torch.cat([self.history[roots], written[texts]], dim=1)
        if penalty != 1:
            tokens = seen.where(seen >= 0, seen[:, -1:])
            theirs = scores.gather(1, tokens)
            scores.scatter_(1, tokens, torch.where(theirs < 0, theirs * penalty, theirs / penalty))
        if 0 < size <= seen.size(1):
            ngrams = seen.unfold(1, size, 1)
            repeats = (ngrams[..., :-1] == ngrams[:, -1:, 1:]).all(2) & (ngrams[..., 0] >= 0)
            row, place = repeats.nonzero().unbind(1)
            scores[row, ngrams[row, place, -1]] = IMPOSSIBLE


def _echoes(prompts: Batch, written: Tensor, like: Tensor) -> Tensor:
    """1 for each token of the prompt that the reply lacks, and 2 where it follows the reply's last there."""
    counts = prompts.mask.to(like.dtype)
    if written.size(1):
        counts[:, 1:] *= 1 + (prompts.tokens[:, :-1] == written[:, -1:])
    return torch.zeros_like(like).scatter_reduce_(1, prompts.tokens, counts, "amax").scatter_(1, written, 0)
