"""The LSTM generator."""

from typing import cast

import torch
from torch import Tensor, nn

from qdgan.models.generator import Generator, Shape, State

FEW_ROWS = 64  # for one step of so few, the layer spends longer laying out its weights than using them


def recur(layer: nn.LSTM, inputs: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The outputs, [rows, steps, hidden], and the last output and cell, [rows, hidden]."""
    if inputs.size(1) == 1 and len(inputs) <= FEW_ROWS:
        output, cell = torch.lstm_cell(inputs[:, 0], (output, cell), *layer.parameters())
        return output[:, None], output, cell
    # cuDNN gives gradients only in training mode, which changes nothing else: the layer has no dropout.
    outputs, (output, cell) = layer.train(torch.is_grad_enabled())(inputs, (output[None], cell[None]))
    return outputs, output[0], cell[0]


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
            before = state[2 * depth : 2 * depth + 2]
            inputs, output, cell = recur(
                cast(nn.LSTM, layer), self.drop(inputs) if depth else inputs, *before
            )
            after += (output, cell)
        return inputs, after
