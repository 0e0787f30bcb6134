"""What SeqGAN, LeakGAN and the Gumbel GAN share: an MLE start, rounds, and the discriminator's training."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import BeforeValidator, Field, field_validator, model_validator
from torch import Tensor, nn

from qdgan.config import Settings, from_data
from qdgan.data.batching import Batch
from qdgan.data.prompts import Prompts
from qdgan.data.tokens import Indices, Tokens
from qdgan.decoding.sampling import sample
from qdgan.errors import InputError
from qdgan.models import Generator
from qdgan.models.discriminators import CNN, Discriminator, Encoder
from qdgan.models.dropout import dropping
from qdgan.objectives.objective import Objective, Rates, Update, seeded_by_torch

SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
POOL = 10_000  # samples drawn at once for the discriminator

Sizes = Annotated[
    list[Annotated[int, Field(ge=1, le=1024)]],
    Field(min_length=1, max_length=32),
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
]


class AdversarialSettings(Settings):
    pretrains: ClassVar[bool] = True

    pretrain_epochs: int = from_data("The epochs of the MLE start.", ge=1, le=100_000)
    pretrain_learning_rate: float = from_data("The learning rate of the MLE start.", gt=0)
    rounds: int = from_data("Generator updates in an epoch.", ge=1, le=100_000)

    discriminator: Literal["cnn", "transformer"] = Field("cnn", description="The kind of discriminator.")
    discriminator_size: int = Field(64, description="The size of its embeddings.", ge=1, le=1024)
    discriminator_layers: int = Field(1, description="The Transformer's depth.", ge=1, le=12)
    widths: Sizes = Field([1, 2, 3], description="The CNN's widths, in tokens.")
    filters: Sizes = Field([64, 128, 64], description="How many filters it has of each width.")
    highway: Literal["separate", "shared"] = Field(
        "separate", description="Whether its highway layer's gate and transform have a matrix each."
    )
    discriminator_dropout: float = Field(0.25, description="Dropout on its features.", ge=0, le=0.95)
    discriminator_start: int = from_data("Its updates before the first round.", ge=0, le=10**7)
    discriminator_start_rate: float = Field(1e-3, description="Its learning rate in those.", gt=0)
    discriminator_learning_rate: float = Field(1e-4, description="Its learning rate in the rounds.", ge=0)
    discriminator_steps: int = Field(1, description="Its updates in each round.", ge=0, le=10**6)
    reuse: int = Field(
        1, description="How often it sees each sample; 4 for a pretrained model.", ge=1, le=100
    )
    judged_length: int | None = from_data("It sees so many tokens of a text, and samples stop there.", ge=1)

    discriminator_prompt: bool = Field(False, description="Whether it sees the prompt beside the reply.")
    discriminator_sentiment: bool = Field(False, description="Whether it is told the prompt's sentiment.")
    discriminator_verdict: bool = Field(False, description="Whether it is told the prompt's true verdict.")
    sentiment_model: str = Field(SENTIMENT_MODEL, description="A text classifier's name or folder.")

    @model_validator(mode="after")
    def _filters_fit(self) -> Self:
        if len(self.widths) != len(self.filters):
            raise ValueError("Give as many filters as widths, as in --widths 2,3 --filters 100,100.")
        if sum(self.filters) > 8192:
            raise ValueError("Give at most 8,192 filters in all.")
        return self

    @field_validator("batch_size")
    @classmethod
    def _several_texts(cls, size: int) -> int:
        if size < 2:
            raise ValueError("each text's reward is compared with the others', so it should be at least 2")
        return size

    def for_mle(self) -> Settings:
        own = {"epochs": self.pretrain_epochs, "learning_rate": self.pretrain_learning_rate}
        shared = super().for_mle().model_dump(exclude_unset=True, exclude={*own, "patience", "keep"})
        return Settings.check(shared | {key: value for key, value in own.items() if value is not None})

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        if self.prompt_column is None and (self.discriminator_prompt or self.discriminator_sentiment):
            raise InputError("This discriminator needs prompts. Give --prompt-column and --reply-column.")
        if self.verdict_column is None and self.discriminator_verdict:
            raise InputError("This discriminator needs verdicts. Give --verdict-column.")
        own = self
        if self.pretrained:  # whose samples cost a thousand times as much
            own = own.fill(epochs=4, rounds=25, discriminator_start=200, reuse=4, judged_length=50)
        own = own.fill(
            pretrain_epochs=mle.epochs,
            pretrain_learning_rate=mle.learning_rate,
            epochs=10,
            patience=0,
            learning_rate=mle.learning_rate / 20,
            rounds=min(30, batches),
            discriminator_start=min(2000, 13 * batches),
        )
        return super(AdversarialSettings, own).complete(mle, batches, length)


class Adversarial(Objective):
    """Each step of the loop is a round: the generator's updates, then the discriminator's."""

    settings: AdversarialSettings
    may_collapse = True

    def __init__(self, generator: Generator, settings: AdversarialSettings, train: Tokens) -> None:
        super().__init__(generator, settings, train)
        self.discriminator = self.new_discriminator()
        self.discriminator.dropout = settings.discriminator_dropout
        self.longest = min(settings.judged_length or generator.shape.longest, generator.shape.longest)
        self.discriminator.usual_length = train.cut(self.longest).mean_length
        self.preparation_updates = settings.discriminator_start
        if settings.discriminator_sentiment or settings.discriminator_verdict:
            from qdgan.objectives.facts import Facts  # `transformers` takes seconds to load

            assert isinstance(train.prompts, Prompts)
            model = settings.sentiment_model if settings.discriminator_sentiment else None
            facts = Facts(train.prompts, model, settings.discriminator_verdict)
            self.discriminator.heed(settings.discriminator_prompt, facts, facts.count)
        elif settings.discriminator_prompt:
            self.discriminator.heed(True, None, 0)

    def new_discriminator(self) -> Discriminator:
        settings, vocabulary = self.settings, self.generator.shape.vocabulary
        if settings.discriminator == "transformer":
            return Encoder(vocabulary, settings.discriminator_size, settings.discriminator_layers)
        return CNN(
            vocabulary, settings.discriminator_size, settings.widths, settings.filters, settings.highway
        )

    def networks(self) -> dict[nn.Module, Rates]:
        # No weight decay: without a signal from the discriminator, the generator should stay as it is.
        settings = self.settings
        return {
            self.generator: Rates(settings.learning_rate),
            self.discriminator: Rates(
                settings.discriminator_learning_rate, 0, settings.discriminator_start_rate
            ),
        }

    def epoch(self, rng: np.random.Generator) -> list[Indices]:
        return list(
            rng.integers(len(self.train_tokens), size=(self.settings.rounds, self.settings.batch_size))
        )

    def train(self, mode: bool = True) -> Self:
        """Samples and rewards come from networks without dropout; `dropping` turns it on."""
        return super().train(False)

    @cached_property
    def reach(self) -> int:
        """How far into a text roll-outs branch off. A few very long texts should not slow every round."""
        return int(np.quantile(self.train_tokens.lengths, 0.99))

    @abstractmethod
    def generator_updates(self, batch: Batch) -> Iterator[Update]:
        """The generator's part of a round. `batch` holds real texts."""

    def updates(self, batch: Batch) -> Iterator[Update]:
        yield from self.generator_updates(batch)
        yield from self.discriminator_updates(self.settings.discriminator_steps)

    def preparation(self) -> Iterator[Update]:
        return self.discriminator_updates(self.settings.discriminator_start)

    def discriminator_updates(self, steps: int) -> Iterator[Update]:
        for real, fakes in islice(self._pairs(steps), steps):
            yield self.discriminate(real, fakes)

    def discriminate(self, real: Batch, fakes: Batch) -> Update:
        """Cross-entropy on real and generated texts, cut and padded alike."""
        texts = Batch.join([real, fakes]).first(self.longest)
        with dropping(self.discriminator):
            log_odds = self.discriminator(texts)
        is_real = torch.arange(len(log_odds), device=log_odds.device) < len(real.tokens)
        loss = F.binary_cross_entropy_with_logits(log_odds, is_real.float())
        accuracy = ((log_odds > 0) == is_real).float().mean()
        return Update(self.discriminator, loss, {"discriminator-accuracy": accuracy})

    def _pairs(self, steps: int) -> Iterator[tuple[Batch, Batch]]:
        """Half a batch each of real texts and of samples. Replies come in pairs, to the same prompts."""
        train, device, rng = self.train_tokens, self.generator.device, seeded_by_torch()
        size = -(-self.settings.batch_size // 2)
        wanted, at_once = -(-steps // self.settings.reuse), -(-POOL // size)
        for first in range(0, wanted, at_once):
            count = min(at_once, wanted - first) * size
            answered = None if train.prompts is None else train.take(rng.integers(len(train), size=count))
            blanks = None if answered is None else answered.cut(0)
            pool = sample(self.generator, count, 1.0, rng, blanks, self.longest).tokens
            for _ in range(self.settings.reuse):
                for rows in rng.permutation(count).reshape(-1, size):
                    if answered is None:
                        real = Batch.of(train, rng.integers(len(train), size=size), device)
                    else:
                        real = Batch.of(answered, rows, device)
                    yield real, replace(Batch.of(pool, rows, device), prompts=real.prompts)


def reward_figures(rewards: Tensor) -> dict[str, Tensor]:
    return {"reward-mean": rewards.mean(), "reward-spread": rewards.std(correction=0)}


def policy_gradient(generator: Generator, texts: Batch, advantages: Tensor) -> Tensor:
    """A loss whose gradient is REINFORCE's, per text: -Σ advantage ∇ log p(token)."""
    return -(advantages * generator.log_probs(texts)).sum() / len(advantages)


def less_the_others(rewards: Tensor, counted: Tensor) -> Tensor:
    """Each reward less the mean of the other texts' in its column: a baseline that adds no bias."""
    # Differences from one of them, so that equal rewards give exactly 0. Adam would magnify rounding.
    rewards = (rewards - rewards.where(counted, -torch.inf).amax(0)).where(counted, 0)
    count = counted.sum(0)
    return (rewards * count - rewards.sum(0)) / (count - 1).clamp(min=1) * counted
