"""The π objective, from "A Quality-Diversity Controllable GAN for Text Generation".

With its discriminator in closed form, the paper's gradient (equation 9, divided by π) is MLE's with a
weight on each training text:

    r = p_G(x) / p̃(x)       the generator's probability over the data's
    u = r (1 - π) / π
    w = u log(1 + 1/u)      rises from 0 to 1 with u
    gradient = -E_data[w ∇ log p_G(x)]

As π rises, what the generator finds unlikely counts less, so it stops spending probability on it. A whole
text is too rare for r to be known: `pi_texts` estimates it, and `pi_ngrams` takes n-grams for x.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from qdgan.config import Settings
from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.decoding.sampling import sample
from qdgan.models import Generator
from qdgan.models.dropout import dropping
from qdgan.objectives import pi_ngrams
from qdgan.objectives.counts import Counts
from qdgan.objectives.mle import MLE
from qdgan.objectives.objective import Objective, Update, seeded_by_torch
from qdgan.objectives.pi_texts import pi_loss

PHASE_IN = 0.35, 0.6  # shares of all steps
REWARD_WEIGHT = 4  # of the samples' loss, beside the real texts' likelihood
DRAW_EVERY = 4  # steps, and then for all of them: a token loop costs nearly as much for few texts
REMEMBERED = 0.5  # the samples that are counted, as a share of the training texts


class PiSettings(Settings):
    pi: float = Field(0.5, description="From 0 (varied, as MLE) to just below 1 (careful).", ge=0, lt=1)
    estimator: Literal["ngram", "sampled", "batch", "literal"] = Field(
        "ngram", description="How the generator is compared with the data; batch for a pretrained model."
    )

    @model_validator(mode="after")
    def _several_texts(self) -> Self:
        batch = self.estimator == "batch" or (self.pretrained and "estimator" not in self.model_fields_set)
        if self.batch_size == 1 and self.pi > 0 and batch:
            raise ValueError("π compares the texts of a batch. Choose a --batch-size of 2 or more.")
        return self

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        own = self
        if self.pretrained:  # it knows far more than the counts of the texts that it is tuned on
            own = own.fill(estimator="batch")
        return super(PiSettings, own).complete(mle, batches, length)


class Pi(MLE):
    """Keeps the weights with the lowest held-out π loss; held-out likelihood would undo the dial."""

    settings_class = PiSettings
    settings: PiSettings
    own_counts: Tensor  # of the n-grams of recent samples
    drawn: Tensor  # how many samples that is

    def __init__(self, generator: Generator, settings: PiSettings, train: Tokens) -> None:
        super().__init__(generator, settings, train)
        self.estimator = settings.estimator if settings.pi > 0 else "mle"  # to the last bit
        if self.estimator == "sampled":
            self.longest = int(train.lengths.max())
            self.register_buffer("own_counts", torch.zeros(pi_ngrams.OWN_SLOTS))
            self.register_buffer("drawn", torch.zeros(()))

    @property
    def strength(self) -> float:
        """The n-gram games phase in, or the generator would learn only what it finds likely already."""
        if self.estimator == "sampled" and self.settings.init is not None:  # its real texts all count alike
            return 1.0
        return min(1.0, max(0.0, (self.step / self.steps - PHASE_IN[0]) / (PHASE_IN[1] - PHASE_IN[0])))

    def loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        if self.estimator in ("batch", "literal"):
            data = self.data_log_probs(batch) if self.estimator == "literal" else None
            return pi_loss(
                log_probs, batch.mask, self.settings.pi, estimator=self.estimator, data_log_probs=data
            )
        if self.estimator != "ngram" or not self.strength:
            return super().loss(log_probs, batch)
        real, texts = log_probs[batch.mask], batch.unpadded()
        weights = pi_ngrams.token_weights(self._odds(real, texts), texts)
        return -(real * real.new_tensor(1 + self.strength * (weights / weights.mean() - 1))).mean()

    def updates(self, batch: Batch) -> Iterator[Update]:
        (update,) = super().updates(batch)
        if self.estimator == "sampled" and self.strength and self.step % DRAW_EVERY == 0:
            update = update._replace(loss=update.loss + self.strength * self._loss_of_samples(batch))
        yield update

    def _loss_of_samples(self, real: Batch) -> Tensor:
        generator, train, rows = self.generator, self.train_tokens, len(real.tokens)
        blanks = real.first(0).unpadded().take(np.arange(DRAW_EVERY * rows) % rows)
        fading = 1 - min(1, len(blanks) / (REMEMBERED * len(train)))
        own, drawn = self.own_counts.mul_(fading), self.drawn.mul_(fading).add_(len(blanks)).item()
        with dropping(generator, False):
            samples = sample(generator, len(blanks), 1.0, seeded_by_torch(), blanks, self.longest).tokens
            texts = Batch.of(replace(samples, prompts=blanks.prompts), None, generator.device)
            log_probs = generator.log_probs(texts)[texts.mask]
        returns = log_probs.new_tensor(pi_ngrams.returns(samples, self.counts, own, drawn, self.settings.pi))
        return -REWARD_WEIGHT * (log_probs * returns).sum() / (rows * train.mean_length)

    def judge(self, batches: Iterable[Batch]) -> dict[str, float]:
        """No held-out figure sees what samples gain, so that estimator keeps its last epoch."""
        return Objective.judge(self, batches) if self.estimator == "sampled" else super().judge(batches)

    def held_out_loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        if self.estimator != "ngram":
            return self.loss(log_probs, batch)
        odds = self._odds(log_probs[batch.mask], batch.unpadded(), unseen=True)
        return log_probs.new_tensor(-pi_ngrams.value(odds))

    def _odds(self, log_probs: Tensor, texts: Tokens, unseen: bool = False) -> pi_ngrams.Floats:
        plain = log_probs.detach().cpu().double().numpy()
        return pi_ngrams.odds(plain, texts, self.counts, self.settings.pi, unseen)

    def data_log_probs(self, batch: Batch) -> Tensor:
        """log p̃. A validation text counts as seen once."""
        counts = [self.copies.get(key, 1) for key in batch.unpadded().as_bytes()]
        return (batch.tokens.new_tensor(counts) / len(self.train_tokens)).log()

    @cached_property
    def copies(self) -> Counter[bytes]:
        return Counter(self.train_tokens.as_bytes())

    @cached_property
    def counts(self) -> Counts:
        return Counts(self.train_tokens)
