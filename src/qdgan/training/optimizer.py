"""AdamW, by torch's function. Its class would load torch's compiler, which takes a second or two."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw

STATE = ("exp_avg", "exp_avg_sq", "step")


class AdamW:
    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.weight_decay = weight_decay
        self.state: dict[int, dict[str, Tensor]] = {}  # by weight, from its first gradient on

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the weights that have a gradient, and clear it."""
        moved = {number: weight for number, weight in enumerate(self.weights) if weight.grad is not None}
        for number, weight in moved.items():
            if number not in self.state:
                zeros = torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(())
                self.state[number] = dict(zip(STATE, zeros, strict=True))
        means, squares, steps = ([self.state[number][name] for number in moved] for name in STATE)
        adamw(
            params=list(moved.values()),
            grads=[weight.grad for weight in moved.values()],  # type: ignore[misc]
            exp_avgs=means,
            exp_avg_sqs=squares,
            max_exp_avg_sqs=[],
            state_steps=steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for weight in moved.values():
            weight.grad = None

    def restore(self, state: dict[int, dict[str, Tensor]]) -> None:
        for number, own in state.items():
            weight = self.weights[number]
            # The fused kernel checks no sizes.
            if [own[name].shape for name in STATE] != [weight.shape, weight.shape, ()]:
                raise ValueError("its optimizer is that of another network")
            self.state[number] = {name: own[name].to(weight) for name in STATE}
