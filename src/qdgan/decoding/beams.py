"""Beam search, over whatever candidates are proposed. Sampled ones give that of Caccia et al. (2018)."""

from collections.abc import Callable

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.decoding.loop import Choice, decode
from qdgan.models.generator import Generator

# As `Choose`, but several tokens for each row and their log-probabilities, both [rows, candidates].
Propose = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def search(
    generator: Generator, prefixes: Batch, width: int, propose: Propose, longest: int | None = None
) -> tuple[Batch, Tensor]:
    """As `decode`, with each text the best of `width` beams. Beam b of text i is `b * count + i`.

    Likelihood falls with every token, so totals are compared only between beams of one length. A beam that
    ends keeps its place, the others go on, and the one that is likeliest per token wins.
    """
    count, given = len(prefixes.tokens), prefixes.mask.sum(1)
    beams = _Beams(width, given, generator.shape.end, propose)
    batch, log_probs = decode(generator, prefixes, beams.choose, (width - 1) * count, longest)
    per_token = beams.totals / (batch.mask.sum(1).view(width, count).T - given[:, None])
    # A text that runs into the length limit is often a likely phrase in a loop.
    eligible = beams.ended | ~beams.ended.any(1, keepdim=True)
    best = per_token.where(eligible, -torch.inf).argmax(1) * count + torch.arange(count, device=given.device)
    return Batch(batch.tokens[best], batch.mask[best]), log_probs[best]


class _Beams:
    def __init__(self, width: int, given: Tensor, end: int | None, propose: Propose) -> None:
        self.given, self.end, self.propose = given, end, propose
        self.totals = torch.zeros(len(given), width, device=given.device)  # log-probabilities so far
        self.ended = torch.zeros_like(self.totals, dtype=torch.bool)

    def choose(self, features: Tensor, beams: Tensor, written: Tensor) -> Choice:
        count, width = self.totals.shape
        tokens, log_probs = self.propose(features, beams, written)
        text, place, each = beams % count, beams // count, tokens.size(1)
        prompted = written.size(1) < self.given
        scores = self.totals.new_full((count, width, each), -torch.inf)
        scores[text, place] = self.totals[text, place, None] + log_probs.where(~prompted[text, None], 0)
        rows = torch.zeros_like(self.totals, dtype=torch.long)
        rows[text, place] = torch.arange(len(beams), device=beams.device)

        totals, picks = scores.flatten(1).topk(width)  # [texts, ranks]
        # Within its prompt a text needs one beam, whose token `decode` replaces.
        room = (~self.ended).sum(1).where(~prompted, 1)
        text, rank = (torch.arange(width, device=room.device) < room[:, None]).nonzero().unbind(1)
        row, candidate = rows[text, picks[text, rank] // each], picks[text, rank] % each
        place = self.ended.byte().argsort(dim=1, stable=True)[text, rank]  # the free places come first
        self.totals[text, place] = totals[text, rank]
        if self.end is not None:
            self.ended[text, place] = (tokens[row, candidate] == self.end) & ~prompted[text]
        return Choice(tokens[row, candidate], log_probs[row, candidate], (row, place * count + text))
