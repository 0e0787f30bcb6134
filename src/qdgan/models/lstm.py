"""The LSTM generator."""

from torch import Tensor, nn

from qdgan.models import lstm_cpu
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
            inputs, cell = _run(
                layer, self.drop(inputs) if depth else inputs, *state[2 * depth : 2 * depth + 2]
            )
            after += (inputs[:, -1], cell)
        return inputs, after


def _run(layer: nn.Module, inputs: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs at every step, and the last cell."""
    if lstm_cpu.suits(inputs):
        return lstm_cpu.run(layer, inputs, output, cell)
    outputs, (_, cell) = layer(inputs, (output[None].contiguous(), cell[None].contiguous()))
    return outputs, cell[0]
