"""What the training loop asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qdgan.config import Settings
from qdgan.data.batching import Batch, shuffled_batches
from qdgan.data.tokens import Indices, Tokens
from qdgan.models import Generator, Shape
from qdgan.processes import shards


class Update(NamedTuple):
    """Asks the loop for one optimizer step on `network`, down the gradient of `loss`."""

    network: nn.Module
    loss: Tensor
    # The log holds each one's mean over the epoch. A pair is a sum, and the count that it is divided by.
    figures: Mapping[str, Tensor | tuple[Tensor, Tensor]]


class Rates(NamedTuple):
    learning_rate: float
    weight_decay: float = 0.0
    in_preparation: float | None = None  # the learning rate there, if it differs


class Objective(nn.Module, ABC):
    """Each network that is set as an attribute is saved and resumed."""

    settings_class: ClassVar[type[Settings]] = Settings
    # If so, samples are checked after each epoch, and the last healthy weights are kept.
    may_collapse: ClassVar[bool] = False

    def __init__(self, generator: Generator, settings: Settings, train: Tokens) -> None:
        super().__init__()
        self.generator, self.settings, self.train_tokens = generator, settings, train
        self.step, self.steps = 0, 1  # the loop keeps these up to date
        self.preparation_updates = 0  # how many `preparation` yields

    @classmethod
    def generator_shape(cls, plain: Shape, settings: Settings) -> Shape:
        return plain

    def activations(self) -> float:
        """Roughly how many numbers a step holds at once, if that is many more than for MLE."""
        return 0

    def networks(self) -> dict[nn.Module, Rates]:
        """Each gets an optimizer."""
        return dict.fromkeys(self.children(), Rates(self.settings.learning_rate, self.settings.weight_decay))

    def epoch(self, rng: np.random.Generator) -> list[Indices]:
        """The training texts of each step. Every epoch has as many steps."""
        return shuffled_batches(self.train_tokens, self.settings.batch_size, rng)[: self.settings.epoch_steps]

    def preparation(self) -> Iterator[Update]:
        """Updates before the first step, outside the schedule of learning rates."""
        return iter(())

    @abstractmethod
    def updates(self, batch: Batch) -> Iterator[Update]:
        """Learn from a batch of real texts. The loop takes each step before it asks for the next.

        With several processes each gets a shard, and the gradients are averaged by the shards' texts. That is
        exact for a mean over texts. A loss that compares texts, or divides by their tokens, needs `whole`.
        """

    def judge(self, batches: Iterable[Batch]) -> dict[str, float]:
        """Figures on the validation texts. The epoch with the lowest `valid-loss` is kept, else the last."""
        sums = [torch.stack([-self.generator.log_probs(b).sum(), b.mask.sum()]) for b in batches]
        nll, count = torch.stack(sums).cpu().double().sum(0).tolist()
        return {"valid-nll": nll / count}


def whole(values: Tensor, batch: Batch) -> tuple[Tensor, Batch]:
    """Values [texts, steps] and their texts for the whole batch, where each process has a shard of it."""
    if len(parts := shards(values)) == 1:
        return values, batch
    steps = max(part.size(1) for part in parts)
    values = torch.cat([F.pad(part, (0, steps - part.size(1))) for part in parts])
    return values, Batch.join(_shards(batch))


def _shards(batch: Batch) -> list[Batch]:
    tokens, masks = shards(batch.tokens), shards(batch.mask)
    prompts = [None] * len(tokens) if batch.prompts is None else _shards(batch.prompts)
    return [Batch(*shard) for shard in zip(tokens, masks, prompts, strict=True)]


def seeded_by_torch() -> np.random.Generator:
    """Only torch's random state is saved with a run."""
    return np.random.default_rng(torch.randint(2**62, (1,)).tolist())
