"""What the decoder and the objectives ask of a generator."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from qdgan.data.batching import Batch, sorted_batches
from qdgan.data.tokens import Tokens
from qdgan.models.dropout import dropout
from qdgan.models.output import OutputLayer

State = tuple[Tensor, ...]  # each has a row for each text

START = 0  # the first input: the end token where there is one, as if another text had just ended


@dataclass(frozen=True)
class Leak:
    """The further sizes of LeakGAN's generator, under the names of their settings."""

    discriminator_size: int
    widths: list[int]
    filters: list[int]
    highway: str
    goal_size: int
    block: int


@dataclass(frozen=True)
class Shape:
    """All that it takes to build a generator again."""

    model: str
    vocabulary: int
    hidden: int
    layers: int
    end: int | None  # the end token; without one, every text is `longest` tokens long
    longest: int  # where decoding stops
    leak: Leak | None = None


def look_up(inputs: Tensor, table: Tensor) -> Tensor:
    """The rows of `table` for token ids, or their mixtures for soft vectors."""
    return (inputs @ table).float() if inputs.is_floating_point() else F.embedding(inputs, table)


class Generator(nn.Module, ABC):
    """A left-to-right model of texts. A subclass says how inputs become features; `output` does the rest."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.shape, self.dropout = shape, dropout
        self.embedding = nn.Embedding(shape.vocabulary, shape.hidden)
        self.output = OutputLayer(shape.hidden, shape.vocabulary)

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    @abstractmethod
    def start(self, rows: int) -> State:
        """The state before any input."""

    @abstractmethod
    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Features after each embedded input, both [rows, steps, hidden]: from the start, or for one step."""

    def adopt(self, other: "Generator") -> None:
        """Start out as `other`."""
        self.load_state_dict(other.state_dict())

    def embed(self, inputs: Tensor) -> Tensor:
        return self.drop(look_up(inputs, self.embedding.weight))

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Features [rows, hidden] for the next token, after ids [rows] or soft vectors [rows, vocabulary]."""
        features, state = self.advance(self.embed(inputs)[:, None], state)
        return self.drop(features[:, 0]), state

    def select(self, state: State, rows: Tensor) -> State:
        """The state of the given rows, which may repeat."""
        return tuple(part.index_select(0, rows) for part in state)

    def features(self, batch: Batch) -> Tensor:
        """What each token is predicted from: [texts, steps, hidden]."""
        inputs = F.pad(batch.tokens[:, :-1], (1, 0), value=START)
        features, _ = self.advance(self.embed(inputs), self.start(len(inputs)))
        return self.drop(features)

    def log_probs(self, batch: Batch, temperature: float = 1.0) -> Tensor:
        """Of each token after those before it: [texts, steps], 0 at padding, which costs nothing here."""
        features, tokens, mask = self.features(batch).flatten(0, 1), batch.tokens.flatten(), batch.mask
        if mask.all():
            return self.output.log_probs(features, tokens, temperature).view(mask.shape)
        real = mask.flatten().nonzero()[:, 0]
        log_probs = self.output.log_probs(features.index_select(0, real), tokens[real], temperature)
        return log_probs.new_zeros(len(tokens)).index_copy(0, real, log_probs).view(mask.shape)

    def nll(self, texts: Tokens, temperature: float = 1.0) -> NDArray[np.float64]:
        """The negative log-likelihood of each whole text, in nats."""
        return self.nll_at(texts, [temperature]).ravel()

    @torch.no_grad()
    def nll_at(self, texts: Tokens, temperatures: Sequence[float]) -> NDArray[np.float64]:
        """[temperatures, texts]. Each further temperature costs little."""
        nll = np.zeros((len(temperatures), len(texts)))
        for rows in sorted_batches(texts):
            batch, lengths = Batch.of(texts, rows, self.device), texts.lengths[rows]
            features, tokens = self.features(batch)[batch.mask], batch.tokens[batch.mask]
            log_probs = self.output.log_probs_at(features, tokens, temperatures).cpu().numpy()
            nll[:, rows] = -np.add.reduceat(log_probs, lengths.cumsum() - lengths, axis=1, dtype=np.float64)
        return nll

    def drop(self, features: Tensor) -> Tensor:
        return dropout(features, self.dropout) if self.training and self.dropout else features
