"""Networks that tell real texts from generated ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qdgan.data.batching import Batch, longest_first
from qdgan.models.convolutions import Convolutions
from qdgan.models.dropout import dropout
from qdgan.models.transformer import heads_for, positions

TOKENS_AT_ONCE = 5120  # few enough for the CPU's cache
LENGTH_PACE = 100  # Adam moves each weight alike, and this one must keep up with thousands

Facts = Callable[[Batch], Tensor]  # [prompts, facts]


class Discriminator(nn.Module, ABC):
    """Reads embedded tokens, so that real texts and relaxed samples enter through the same table."""

    def __init__(self, vocabulary: int, size: int, features: int) -> None:
        super().__init__()
        self.dropout = 0.0  # the objective sets this and `usual_length`
        self.embedding = nn.Embedding(vocabulary, size)
        self.verdict = nn.Linear(features, 1)
        # A longer text has more chances of a high maximum. Unless the discriminator can allow for that, the
        # generator learns to ramble.
        self.usual_length, self.per_length = 1.0, nn.Parameter(torch.zeros(()))
        self.relate: nn.Linear | None = None

    def heed(self, prompts: bool, facts: Facts | None, count: int) -> None:
        """Also judge by the prompts' tokens, or by `count` facts about each prompt, or both."""
        size = self.verdict.in_features
        self.reads_prompts, self.facts = prompts, facts
        # Neither tells anything alone, so a hidden layer has to relate them to the reply.
        self.relate = nn.Linear(size * (3 if prompts else 1) + count, size)

    def context(self, features: Tensor, prompts: Batch) -> Tensor:
        """With the reply's features. A prompt is pooled apart, or its many tokens would drown the reply."""
        parts = [features]
        if self.reads_prompts:
            theirs = self.features(self.embedding(prompts.tokens), prompts.mask)
            parts += [theirs, theirs * features]
        if self.facts is not None:
            parts.append(self.facts(prompts))
        return torch.cat([part.float() for part in parts], dim=1)

    @abstractmethod
    def features(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """[texts, steps, size] to [texts, features]. Padding changes nothing."""

    def forward(self, texts: Batch, embedded: Tensor | None = None) -> Tensor:
        """The log-odds that each text is real."""
        features = self.features(self.embedding(texts.tokens) if embedded is None else embedded, texts.mask)
        if self.relate is not None and texts.prompts is not None:
            features = features + F.relu(self.relate(self.context(features, texts.prompts)))
        if self.training and self.dropout:
            features = dropout(features, self.dropout)
        # In float32: rewards differ in digits that bfloat16 lacks.
        log_odds = (features.float() * self.verdict.weight).sum(1) + self.verdict.bias
        return log_odds + LENGTH_PACE * self.per_length * (texts.mask.sum(1) / self.usual_length - 1)

    @torch.no_grad()
    def belief(self, texts: Batch) -> Tensor:
        """The probability that each of any number of texts is real."""
        lengths, beliefs = texts.mask.sum(1), torch.empty(len(texts.mask), device=texts.mask.device)
        for own in longest_first(lengths.cpu().numpy(), lambda length: -(-TOKENS_AT_ONCE // length)):
            rows = torch.from_numpy(own).to(lengths.device)
            beliefs[rows] = self(texts.select(rows)).sigmoid()
        return beliefs


class CNN(Discriminator):
    """SeqGAN's: convolutions of several widths, the maximum over time, and a highway layer."""

    def __init__(
        self,
        vocabulary: int,
        size: int,
        widths: Sequence[int],
        filters: Sequence[int],
        highway: str = "separate",
    ) -> None:
        super().__init__(vocabulary, size, sum(filters))
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.convolutions = Convolutions(size, widths, filters)
        # The gate's matrix, then the transform's. A shared one serves as both.
        self.highway = nn.Linear(sum(filters), sum(filters) * (1 if highway == "shared" else 2))

    def features(self, embedded: Tensor, mask: Tensor) -> Tensor:
        return self.carry(self.convolutions(embedded, mask))

    def carry(self, pooled: Tensor) -> Tensor:
        both, size = self.highway(pooled), pooled.size(-1)
        return torch.lerp(pooled.to(both.dtype), both[..., -size:].relu(), both[..., :size].sigmoid())


class Encoder(Discriminator):
    """Transformer encoder layers, the mean over time, and a hidden layer."""

    def __init__(self, vocabulary: int, size: int, layers: int) -> None:
        super().__init__(vocabulary, size, size)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                size, heads_for(size), 4 * size, 0.0, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.hidden = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size))

    def features(self, embedded: Tensor, mask: Tensor) -> Tensor:
        # On the CPU, attention over short texts is several times slower in bfloat16.
        with torch.autocast("cpu", enabled=False):
            x = embedded.float() + positions(0, mask.size(1), embedded.size(2), mask.device)
            for layer in self.layers:
                x = layer(x, src_key_padding_mask=~mask)
            return F.relu(self.hidden((x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)))
