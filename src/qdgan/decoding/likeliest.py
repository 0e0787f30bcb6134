"""Greedy and beam search for the likeliest text. They follow the rules of `generate` in `transformers`."""

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.decoding.loop import Choice, decode
from qdgan.decoding.options import Decoding
from qdgan.decoding.penalties import Penalties
from qdgan.models.generator import Generator


def likeliest(generator: Generator, prefixes: Batch, decoding: Decoding) -> tuple[Batch, Tensor]:
    """As `decode`. Beam b of text i is `b * count + i`, and the best finished one follows the last beam."""
    search = _Search(generator, prefixes, decoding)
    room = decoding.beams * len(prefixes.tokens)
    batch, log_probs = decode(generator, prefixes, search.choose, room, search.longest)
    return Batch(batch.tokens[room:], batch.mask[room:]), log_probs[room:]


class _Search:
    def __init__(self, generator: Generator, prefixes: Batch, decoding: Decoding) -> None:
        self.generator, self.decoding, self.given = generator, decoding, prefixes.mask.sum(1)
        self.longest = decoding.max_length or generator.shape.longest
        self.penalties = Penalties(generator, prefixes, decoding)
        self.totals = torch.zeros(len(self.given), decoding.beams, device=generator.device)
        self.finished = torch.full_like(self.totals, -torch.inf)  # the best scores, in order
        # `transformers` counts a forced first token, such as BART's, in a text's length.
        self.forced = len(source.lead) - 1 if (source := generator.shape.source) else 0

    def choose(self, features: Tensor, beams: Tensor, written: Tensor) -> Choice:
        (count, width), step = self.totals.shape, written.size(1)
        text, place, prompted = beams % count, beams // count, step < self.given
        log_probs, tokens = self._candidates(features, beams, written)
        # Within its prefix a text has one way on, whose token `decode` supplies.
        log_probs[prompted[text]], log_probs[prompted[text], 0] = -torch.inf, 0
        each = tokens.size(1)
        table = self.totals.new_full((count, width, each), -torch.inf)
        table[text, place] = self.totals[text, place, None] + log_probs
        rows = torch.zeros_like(self.totals, dtype=torch.long)
        rows[text, place] = torch.arange(len(beams), device=beams.device)

        # Twice as many as there are beams, since each beam may end. All are [texts, ranks].
        totals, picks = table.flatten(1).topk(2 * width)
        row, candidate = rows.gather(1, picks // each), picks % each
        lengths = (step + 1 + self.forced - self.given).clamp(min=1)
        scores = totals / lengths[:, None] ** self.decoding.length_penalty
        ends = self._ends(tokens[row, candidate], step) & ~prompted[:, None]
        closing = scores.where(ends, -torch.inf)[:, :width]
        best, rank = closing.max(1)
        improved = (best > self.finished[:, 0]).nonzero()[:, 0]
        self.finished = torch.cat([self.finished, closing], dim=1).topk(width).values

        going = ~ends & (totals > -torch.inf)
        places = going.cumsum(1) - 1
        hopeful = scores.where(going, -torch.inf).amax(1) > self.finished[:, -1]
        text, kept = (going & (places < width) & hopeful[:, None]).nonzero().unbind(1)
        self.totals[text, places[text, kept]] = totals[text, kept]
        made = torch.cat([places[text, kept] * count + text, width * count + improved])
        text, kept = torch.cat([text, improved]), torch.cat([kept, rank[improved]])
        row, candidate = row[text, kept], candidate[text, kept]
        return Choice(tokens[row, candidate], log_probs[row, candidate], (row, made))

    def _candidates(self, features: Tensor, beams: Tensor, written: Tensor) -> tuple[Tensor, Tensor]:
        scores, width = self.generator.output(features), self.decoding.beams
        # Greedy search penalises logits, and beam search log-probabilities.
        scores = scores.float() if width == 1 else scores.log_softmax(1, dtype=torch.float32)
        self.penalties.apply(scores, beams, written)
        log_probs, tokens = (scores.log_softmax(1) if width == 1 else scores).topk(
            min(2 * width, scores.size(1))
        )
        return log_probs, tokens

    def _ends(self, tokens: Tensor, step: int) -> Tensor:
        end = self.generator.shape.end
        return (tokens == (-1 if end is None else end)) | (step + 1 == self.longest)
