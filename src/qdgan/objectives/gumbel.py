"""A Gumbel GAN (Kusner and Hernández-Lobato 2016; Nie et al. 2019). On replies to prompts, it is ADRAGGAN.

The generator's loss is the non-saturating -log D(sample). Samples are hard tokens, which the discriminator
cannot tell from real ones by their softness; its gradient passes through their Gumbel-softmax relaxation.
"""

from collections.abc import Generator, Iterator
from typing import Self

import torch.nn.functional as F
from pydantic import Field

from qdgan.config import Settings, from_data
from qdgan.data.batching import Batch
from qdgan.decoding.gumbel import relaxed_samples
from qdgan.models.dropout import dropping
from qdgan.objectives.adversarial import Adversarial, AdversarialSettings, less_the_others, reward_figures
from qdgan.objectives.mle import likelihood_update
from qdgan.objectives.objective import Update


class GumbelSettings(AdversarialSettings):
    first_temperature: float = Field(1.0, description="Of the relaxation, at the start.", ge=0.01, le=100)
    last_temperature: float = Field(0.5, description="What it is annealed to.", ge=0.01, le=100)
    likelihood_weight: float = from_data("Of an MLE loss beside the adversarial one.", ge=0)

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        # The likelihood loss is per token and the other per text. At 1, BART's replies shrink to a third.
        own = self.fill(likelihood_weight=float(round(length)) if self.pretrained else 0.0)
        return super(GumbelSettings, own).complete(mle, batches, length)


class Gumbel(Adversarial):
    settings_class = GumbelSettings
    settings: GumbelSettings

    def activations(self) -> float:
        """The backward pass needs each step's distribution, and a Transformer's cache as it was then."""
        shape, length = self.generator.shape, self.discriminator.usual_length
        cache = length * shape.hidden * shape.layers * (shape.model != "lstm")
        if shape.source is not None and not shape.source.has_encoder:
            cache *= self.train_tokens.costs.mean() / length
        return self.settings.batch_size * length * (4 * shape.vocabulary + cache)

    @property
    def temperature(self) -> float:
        first, last = self.settings.first_temperature, self.settings.last_temperature
        return float(first * (last / first) ** (self.step / self.steps))

    def updates(self, batch: Batch) -> Iterator[Update]:
        if batch.prompts is None:
            yield from super().updates(batch)
            return
        # The discriminator learns from the generator's own samples, so each prompt is read once a round.
        samples = yield from self.generator_updates(batch)
        for _ in range(self.settings.discriminator_steps):
            yield self.discriminate(batch, samples)

    def generator_updates(self, batch: Batch) -> Generator[Update, None, Batch]:
        table, batch = self.discriminator.embedding.weight.detach(), self.generator.having_read(batch)
        texts, embedded, length_log_probs = relaxed_samples(
            self.generator, batch.first(0), self.temperature, table, self.longest
        )
        log_odds = self.discriminator(texts, embedded)
        losses = F.softplus(-log_odds)
        excess = less_the_others(losses.detach(), texts.mask[:, 0])
        loss = (losses + excess * length_log_probs).mean()
        if self.settings.likelihood_weight:
            with dropping(self.generator):
                likelihood = likelihood_update(self.generator, batch, self.train_tokens).loss
            loss = loss + self.settings.likelihood_weight * likelihood
        yield Update(self.generator, loss, reward_figures(log_odds.detach().sigmoid()))
        return texts
