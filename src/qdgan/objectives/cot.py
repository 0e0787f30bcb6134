"""Cooperative training (Lu et al. 2019), which needs neither pre-training nor REINFORCE.

    mediator:   MLE on the even mixture of real texts and samples
    generator:  minimise KL(G(· | s) || M(· | s)) at each prefix s of its own samples

The mediator lies halfway between the generator and the data, so the generator moves towards the data.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from qdgan.config import Settings, from_data
from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.decoding.sampling import sample
from qdgan.models import Generator, build
from qdgan.models.dropout import dropping
from qdgan.objectives.objective import Objective, Rates, Update, seeded_by_torch


def divergence(generator: Generator, mediator: Generator, texts: Batch) -> Tensor:
    """The sum over the texts' prefixes of KL(generator || mediator)."""
    with torch.no_grad():
        theirs = mediator.features(texts)[texts.mask]
    return generator.output.divergence(generator.features(texts)[texts.mask], mediator.output, theirs)


class CoTSettings(Settings):
    model: Literal["lstm", "transformer"] = Field(
        "lstm", description="The mediator is a larger one of its kind."
    )
    mediator_scale: int = Field(2, description="The mediator's size, over the generator's.", ge=1, le=4)
    mediator_start: int = from_data("The mediator's updates before the generator's first.", ge=0, le=10**7)
    mediator_learning_rate: float = from_data("The mediator's learning rate.", gt=0)

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        own = self
        if self.init is not None:  # or the generator would unlearn what the mediator does not know yet
            own = own.fill(mediator_start=min(2000, 15 * batches), learning_rate=mle.learning_rate / 10)
        own = own.fill(mediator_start=0, mediator_learning_rate=mle.learning_rate, patience=0)
        return super(CoTSettings, own).complete(mle, batches, length)


class CoT(Objective):
    settings_class = CoTSettings
    settings: CoTSettings
    may_collapse = True

    def __init__(self, generator: Generator, settings: CoTSettings, train: Tokens) -> None:
        super().__init__(generator, settings, train)
        shape = replace(generator.shape, hidden=settings.mediator_scale * generator.shape.hidden, leak=None)
        self.mediator = build(shape, settings.dropout)
        self.preparation_updates = settings.mediator_start

    def networks(self) -> dict[nn.Module, Rates]:
        rates = Rates(self.settings.mediator_learning_rate, self.settings.weight_decay)
        return super().networks() | {self.mediator: rates}

    def updates(self, batch: Batch) -> Iterator[Update]:
        count = len(batch.tokens)
        # One draw serves both: the generator has not changed in between.
        texts = self._sample(count)
        yield self._mediate(batch, texts)
        with dropping(self.mediator, False), dropping(self.generator, False):
            total = divergence(self.generator, self.mediator, texts)
        loss = total / (count * self.train_tokens.mean_length)
        yield Update(self.generator, loss, {"generator-loss": (total, texts.mask.sum())})

    def _mediate(self, real: Batch, generated: Batch) -> Update:
        texts = Batch.join([real, generated])
        nll = -self.mediator.log_probs(texts).sum()
        loss = nll / (len(texts.tokens) * self.train_tokens.mean_length)
        return Update(self.mediator, loss, {"mediator-nll": (nll, texts.mask.sum())})

    def preparation(self) -> Iterator[Update]:
        count = self.settings.batch_size
        for _ in range(self.settings.mediator_start):
            rows = seeded_by_torch().integers(len(self.train_tokens), size=count)
            yield self._mediate(Batch.of(self.train_tokens, rows, self.generator.device), self._sample(count))

    def _sample(self, count: int) -> Batch:
        with dropping(self.generator, False):
            return Batch.of(
                sample(self.generator, count, 1.0, seeded_by_torch()).tokens, None, self.generator.device
            )
