"""LeakGAN (Guo et al. 2018): the discriminator leaks its features f of each prefix to the generator.

With blocks of c tokens, goals g, and Q the roll-outs' value of a token's block, rescaled by its rank:

    manager:  maximise Q_t cos(f_t+c - f_t, g_t)
    worker:   REINFORCE with the reward Q_t r_t, where r_t = 1/c Σ_i=1..c cos(f_t - f_t-i, g_t-i)

Less a baseline, the worker's reward is (Q - mean Q) r + mean Q (r - mean r). The second part pays for being
predictable whatever the discriminator says, so it has a weight; the paper's is 1.

Every few rounds both learn from real texts instead: the worker by MLE, and the manager with Q = 1.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from qdgan.config import Settings, from_data
from qdgan.data.batching import Batch, shuffled_batches
from qdgan.data.tokens import Tokens
from qdgan.decoding.rollouts import by_token, roll_out
from qdgan.models import Generator, Shape
from qdgan.models.discriminators import Discriminator
from qdgan.models.dropout import dropping
from qdgan.models.generator import Leak
from qdgan.models.leak import LeakGenerator
from qdgan.objectives.adversarial import (
    Adversarial,
    AdversarialSettings,
    less_the_others,
    policy_gradient,
    reward_figures,
)
from qdgan.objectives.mle import likelihood_update
from qdgan.objectives.objective import Rates, Update, seeded_by_torch

STEEPNESS = 12.0  # the paper's δ


def rescale(values: Tensor, counted: Tensor) -> Tensor:
    """sigmoid(δ (1/2 - rank / texts)) within each column, the best first. Equal values share a rank."""
    columns = values.where(counted, torch.inf).T.contiguous()
    ordered = columns.sort().values
    below = (torch.searchsorted(ordered, columns) + torch.searchsorted(ordered, columns, right=True)).T / 2
    return torch.sigmoid(STEEPNESS * (below / counted.sum(0) - 0.5)) * counted


def goals_met(leaked: Tensor, goals: Tensor, texts: Batch, block: int) -> Tensor:
    """cos(f_t+c - f_t, g_t) before each token: [texts, steps]. Past its end, a text's features stay put."""
    steps = torch.arange(texts.mask.size(1), device=leaked.device)
    later = torch.minimum(steps + block, texts.mask.sum(1, keepdim=True))
    change = leaked[torch.arange(len(later)).to(later)[:, None], later] - leaked[:, :-1]
    return _cosine(change, goals[:, :-1]) * texts.mask


@torch.no_grad()
def intrinsic_rewards(leaked: Tensor, goals: Tensor, block: int) -> Tensor:
    """r after each token: [texts, steps]. The first tokens have fewer goals to follow."""
    total = torch.zeros(len(leaked), leaked.size(1) - 1, device=leaked.device)
    for back in range(1, min(block, total.size(1)) + 1):
        total[:, back - 1 :] += _cosine(leaked[:, back:] - leaked[:, :-back], goals[:, :-back])
    return total / torch.arange(1, total.size(1) + 1, device=total.device).clamp(max=block)


def _cosine(change: Tensor, goals: Tensor) -> Tensor:
    return (F.normalize(change.float(), dim=2) * goals).sum(2)


class LeakGANSettings(AdversarialSettings):
    model: Literal["lstm"] = Field("lstm", description="The worker is an LSTM.")
    discriminator: Literal["cnn"] = Field("cnn", description="Only the CNN leaks.")
    rollouts: int = Field(4, description="Completions of each prefix.", ge=1, le=256)
    block: int = from_data("Tokens that share roll-outs, and goals that are summed.", ge=1, le=2048)
    goal_size: int = Field(4, description="The size to which goals are projected.", ge=2, le=64)
    intrinsic_weight: float = Field(0.0, description="Of following the goals for their own sake.", ge=0)
    manager_start: int = from_data("The manager's updates before the first round.", ge=0, le=10**7)
    mle_every: int = Field(15, description="Rounds between spells of MLE; 0 has none.", ge=0)
    mle_learning_rate: float = from_data("The learning rate in those spells.", gt=0)
    mle_steps: int = Field(2, description="Batches of real texts in each spell.", ge=1, le=10**6)

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        own = self.fill(
            block=max(4, round(length / 8)),
            manager_start=min(100, batches),
            mle_learning_rate=mle.learning_rate / 20,
            # A step on the goals' projection moves every logit at once.
            learning_rate=mle.learning_rate / 200,
        )
        return super(LeakGANSettings, own).complete(mle, batches, length)


class LeakGAN(Adversarial):
    settings_class = LeakGANSettings
    settings: LeakGANSettings
    generator: LeakGenerator

    def __init__(self, generator: Generator, settings: LeakGANSettings, train: Tokens) -> None:
        super().__init__(generator, settings, train)
        self.preparation_updates += settings.manager_start

    @classmethod
    def generator_shape(cls, plain: Shape, settings: Settings) -> Shape:
        return replace(plain, leak=Leak(*(getattr(settings, field.name) for field in fields(Leak))))

    def new_discriminator(self) -> Discriminator:
        return self.generator.discriminator

    @cached_property
    def worker(self) -> nn.Module:
        return nn.ModuleList([self.language_model, self.generator.projection])

    @cached_property
    def language_model(self) -> nn.Module:
        """What MLE moves. Through the projection it would escape its weight decay, and overfit."""
        return nn.ModuleList([self.generator.embedding, self.generator.layers, self.generator.output])

    def networks(self) -> dict[nn.Module, Rates]:
        rates = super().networks()
        own, mle = (
            rates.pop(self.generator),
            Rates(self.settings.mle_learning_rate, self.settings.weight_decay),
        )
        return {self.worker: own, self.generator.manager: own, self.language_model: mle} | rates

    def preparation(self) -> Iterator[Update]:
        """The MLE start has no manager. It learns to foresee the features once they mean something."""
        yield from super().preparation()
        for batch in self._real(self.settings.manager_start):
            yield self._imitate(batch)

    def generator_updates(self, batch: Batch) -> Iterator[Update]:
        generator, settings, block = self.generator, self.settings, self.settings.block
        if self.step and settings.mle_every and self.step % settings.mle_every == 0:
            for real in self._real(settings.mle_steps):
                yield self._imitate(real)
                with dropping(generator):
                    update = likelihood_update(generator, real, self.train_tokens)
                yield update._replace(network=self.language_model)

        texts, values = roll_out(
            generator,
            batch.first(0),
            self.discriminator.belief,
            settings.rollouts,
            block,
            self.reach,
            self.longest,
        )
        q = by_token(rescale(values, texts.mask[:, ::block][:, : values.size(1)]), texts, block)
        leaked, goals = generator.leaks_and_goals(texts)
        intrinsic = intrinsic_rewards(leaked, goals, block)
        figures = reward_figures(values[:, -1]) | {"intrinsic-reward": intrinsic[texts.mask].mean()}
        lead = less_the_others(q, texts.mask)
        own_sake = (q - lead) * less_the_others(intrinsic, texts.mask)
        advantages = lead * intrinsic + settings.intrinsic_weight * own_sake
        yield Update(self.worker, policy_gradient(generator, texts, advantages), figures)
        yield Update(generator.manager, -(q * goals_met(leaked, goals, texts, block)).sum() / len(q), {})

    def _imitate(self, real: Batch) -> Update:
        met = goals_met(*self.generator.leaks_and_goals(real), real, self.settings.block)
        return Update(self.generator.manager, -met.sum() / len(met), {})

    def _real(self, steps: int) -> Iterator[Batch]:
        batches = shuffled_batches(self.train_tokens, self.settings.batch_size, seeded_by_torch())
        return (
            Batch.of(self.train_tokens, rows, self.generator.device) for rows in islice(cycle(batches), steps)
        )
