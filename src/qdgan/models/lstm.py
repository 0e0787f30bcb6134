"""The LSTM generator."""

from torch import Tensor, nn

from qdgan.models.generator import Generator, Shape, State


class LSTM(Generator):
    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__(shape, dropout)
        self.layers = nn.ModuleList(
            nn.LSTM(shape.hidden, shape.hidden, batch_first=True) for _ in range(shape.layers)
        )

    def start(self, rows: int) -> State:
        """Each layer's output and cell, [rows, hidden]."""
        return (self.output.weight.new_zeros(rows, self.shape.hidden),) * 2 * len(self.layers)

    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        after: State = ()
        for depth, layer in enumerate(self.layers):
            before = state[2 * depth][None], state[2 * depth + 1][None]
            inputs, (output, cell) = layer(self.drop(inputs) if depth else inputs, before)
            after += (output[0], cell[0])
        return inputs, after
