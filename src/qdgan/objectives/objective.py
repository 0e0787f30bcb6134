"""What the training loop asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from qdgan.config import Settings
from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.models import Generator


class Update(NamedTuple):
    """Asks the loop for one optimizer step on `network`, down the gradient of `loss`."""

    network: nn.Module
    loss: Tensor
    figures: dict[str, tuple[Tensor, Tensor]]  # for the log: a sum, and the count that it is divided by


class Objective(nn.Module, ABC):
    """Each network that is set as an attribute gets its own optimizer, and is saved and resumed."""

    settings_class: ClassVar[type[Settings]] = Settings

    def __init__(self, generator: Generator, settings: Settings, train: Tokens) -> None:
        super().__init__()
        self.generator, self.settings, self.train_tokens = generator, settings, train

    @abstractmethod
    def updates(self, batch: Batch) -> Iterator[Update]:
        """Learn from a batch of real texts. The loop takes each step before it asks for the next."""

    @abstractmethod
    def judge(self, batches: Iterable[Batch]) -> dict[str, float]:
        """Figures on the validation texts. The weights with the lowest `valid-loss` are kept."""
