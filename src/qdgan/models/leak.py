"""LeakGAN's generator: a manager sets goals from the discriminator's features, and a worker follows them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qdgan.data.batching import Batch
from qdgan.models.discriminators import CNN
from qdgan.models.generator import START, Generator, Shape, State, look_up
from qdgan.models.lstm import LSTM, recur
from qdgan.models.output import OutputLayer


class Manager(nn.Module):
    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.lstm, self.goal = nn.LSTM(features, hidden, batch_first=True), nn.Linear(hidden, features)

    def forward(self, leaked: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A unit vector in the space of the features after each step, and the state."""
        outputs, output, cell = recur(self.lstm, leaked, output, cell)
        return F.normalize(self.goal(outputs), dim=2), output, cell


class LeakGenerator(LSTM):
    """The LSTM is the worker. The discriminator is part of the generator, which cannot write without it."""

    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__(shape, dropout)
        assert shape.leak is not None
        self.leak = leak = shape.leak
        self.discriminator = CNN(
            shape.vocabulary, leak.discriminator_size, leak.widths, leak.filters, leak.highway
        )
        self.manager = Manager(sum(leak.filters), shape.hidden)
        self.projection = nn.Linear(sum(leak.filters), leak.goal_size)
        self.output = OutputLayer(leak.goal_size * shape.hidden, shape.vocabulary)

    @torch.no_grad()
    def adopt(self, other: Generator) -> None:
        """A plain LSTM is a worker that heeds only the goal's first number, which is always 1."""
        weights = other.state_dict()
        if other.shape.leak is None:
            spare = len(self.output.weight) - self.shape.hidden
            weights["output.weight"] = F.pad(weights["output.weight"], (0, 0, 0, spare))
            self.projection.weight[0], self.projection.bias[:], self.projection.bias[0] = 0, 0, 1
        self.load_state_dict(self.state_dict() | weights)

    def embed(self, inputs: Tensor) -> Tensor:
        """The worker's embedding, then the discriminator's."""
        table = self.discriminator.embedding.weight.detach()
        return torch.cat([super().embed(inputs), look_up(inputs, table)], dim=-1)

    def start(self, rows: int) -> State:
        """The worker's; the manager's output and cell; the last goals; the last tokens and the maxima."""
        leak, zeros = self.leak, self.output.weight.new_zeros
        manager = (zeros(rows, self.shape.hidden),) * 2
        read = zeros(rows, 0, leak.discriminator_size), zeros(rows, sum(leak.filters))
        return *super().start(rows), *manager, zeros(rows, leak.block - 1, leak.goal_size), *read

    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        *worker, output, cell, earlier, recent, maxima = state
        own, theirs = inputs.split([self.shape.hidden, self.leak.discriminator_size], dim=2)
        leaked, recent, maxima = self._read(theirs, recent, maxima)
        goals, output, cell = self.manager(leaked, output, cell)
        # Projecting each goal before the sum keeps the state small.
        goals = torch.cat([earlier, F.linear(goals, self.projection.weight)], dim=1)
        summed = goals.unfold(1, self.leak.block, 1).sum(3) + self.projection.bias
        outputs, after = super().advance(own, tuple(worker))
        # The paper's logits are (a vocabulary x goal matrix, linear in the outputs) times the goal. That is
        # linear in this outer product, so the matrix need never exist.
        features = (summed[..., :, None].to(outputs.dtype) * outputs[..., None, :]).flatten(2)
        return features, (*after, output, cell, goals[:, inputs.size(1) :], recent, maxima)

    def leaks_and_goals(self, texts: Batch) -> tuple[Tensor, Tensor]:
        """The features of the first 0, 1, 2, ... tokens, and the goals there: [texts, steps + 1, size]."""
        *_, output, cell, _, recent, maxima = self.start(len(texts.tokens))
        embedded = self.discriminator.embedding(F.pad(texts.tokens, (1, 0), value=START))
        leaked, _, _ = self._read(embedded, recent, maxima)
        return leaked, self.manager(leaked, output, cell)[0]

    @torch.no_grad()
    def _read(self, embedded: Tensor, recent: Tensor, maxima: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The discriminator's features of each longer prefix. Only the new windows are read."""
        tokens, steps = torch.cat([recent, embedded], dim=1), embedded.size(1)
        # The oldest input is the start token or too old for any window.
        latest = self.discriminator.convolutions.last(tokens[:, 1:], steps)
        pooled = torch.maximum(
            latest if steps == 1 else latest.cummax(1).values, maxima[:, None].to(latest.dtype)
        )
        return self.discriminator.carry(pooled), tokens[:, -max(self.leak.widths) :], pooled[:, -1]
