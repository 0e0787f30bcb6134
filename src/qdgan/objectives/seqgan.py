"""SeqGAN (Yu et al. 2017): the generator is a policy, and the discriminator's belief its reward.

    Q(prefix) = the mean of D(text) over roll-outs that complete the prefix
    gradient  = -E[Σ_t (Q(x_1..t) - Q(x_1..t-1)) ∇ log p(x_t | x_1..t-1)]

The paper has no baseline. Subtracting the value before each token changes the gradient's variance, not its
mean, and makes it exactly 0 where the reward is constant.
"""

import math
from collections.abc import Iterator
from typing import Self

import torch
from pydantic import Field

from qdgan.config import Settings, from_data
from qdgan.data.batching import Batch
from qdgan.decoding.rollouts import by_token, roll_out
from qdgan.objectives.adversarial import (
    Adversarial,
    AdversarialSettings,
    less_the_others,
    policy_gradient,
    reward_figures,
)
from qdgan.objectives.objective import Update

MOST_CUTS = 24  # in a text of the mean length, by default; the cost of a round is cuts x length


class SeqGANSettings(AdversarialSettings):
    rollouts: int = Field(2, description="Completions of each prefix.", ge=1, le=256)
    block: int = from_data("Tokens that share one set of roll-outs.", ge=1, le=2048)

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        own = self.fill(block=math.ceil(length / (MOST_CUTS if not self.pretrained else 4)))
        return super(SeqGANSettings, own).complete(mle, batches, length)


class SeqGAN(Adversarial):
    settings_class = SeqGANSettings
    settings: SeqGANSettings

    def generator_updates(self, batch: Batch) -> Iterator[Update]:
        rollouts, block = self.settings.rollouts, self.settings.block
        texts, values = roll_out(
            self.generator,
            batch.first(0),
            self.discriminator.belief,
            rollouts,
            block,
            self.reach,
            self.longest,
        )
        first = less_the_others(values[:, :1], texts.mask[:, :1])
        advantages = by_token(torch.cat([first, values.diff(dim=1)], dim=1), texts, block)
        loss = policy_gradient(self.generator, texts, advantages)
        yield Update(self.generator, loss, reward_figures(values[:, -1]))
