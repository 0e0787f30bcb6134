"""An objective with its optimizers: one update at a time, and all the state that the next one depends on."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from operator import attrgetter

import torch
from torch import Tensor, nn

from qdgan import processes
from qdgan.data.batching import Batch
from qdgan.errors import InputError
from qdgan.hardware import autocast
from qdgan.models.weights import load_weights, weights_of
from qdgan.objectives.objective import Objective, Rates, Update
from qdgan.training.optimizer import AdamW

WARM_UP = 0.02  # of all steps
LARGEST_GRADIENT = 5.0

Figures = dict[str, tuple[float, float]]  # sums and counts


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate at a step: a linear rise, then cosine decay to zero."""
    return min(1.0, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


class Learner:
    def __init__(self, objective: Objective, precision: torch.dtype) -> None:
        self.objective, self.precision, self.device = objective, precision, objective.generator.device
        self.rates = objective.networks()
        self.optimizers = {
            network: AdamW(network.parameters(), rates.weight_decay) for network, rates in self.rates.items()
        }

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.precision)

    def prepare(self) -> Iterator[Update]:
        return self.take(
            self.objective.preparation(), lambda rates: rates.in_preparation or rates.learning_rate
        )

    def learn(self, batch: Batch, step: int, steps: int, figures: Figures) -> None:
        """Take the objective's updates for one step, and add their figures to `figures`."""
        self.objective.step, self.objective.steps = step, steps
        share = schedule(step, steps) if self.objective.settings.schedule == "cosine" else 1.0
        updates = self.take(self.objective.updates(batch), lambda rates: share * rates.learning_rate)
        own = [(name, *_sum_and_count(f)) for update in updates for name, f in update.figures.items()]
        for name, total, count in chain.from_iterable(processes.exchange("the end of a step", own)):
            before = figures.get(name, (0, 0))
            figures[name] = before[0] + total, before[1] + count

    def take(
        self, updates: Iterator[Update], rate: Callable[[Rates], float] = attrgetter("learning_rate")
    ) -> Iterator[Update]:
        """Each of `updates`, once it is taken."""
        while True:
            with self.autocast():
                update = next(updates, None)
            if update is None:
                return processes.follow_first("the buffers", self.objective.buffers())
            self._descend(update.network, update.loss, rate(self.rates[update.network]))
            yield update

    def _descend(self, network: nn.Module, loss: Tensor, rate: float) -> None:
        weights = self.optimizers[network].weights
        loss.backward(inputs=weights)  # a loss moves only the network that it is for
        value = loss.item()
        if processes.count() > 1:
            value = _average(f"an update of network {[*self.rates].index(network)}", weights, value)
        norm = nn.utils.get_total_norm([weight.grad for weight in weights if weight.grad is not None])
        check_finite(value + norm.item())
        if norm > LARGEST_GRADIENT:
            nn.utils.clip_grads_with_norm_(weights, LARGEST_GRADIENT, norm)
        self.optimizers[network].step(rate)

    def state(self) -> dict[str, Tensor]:
        """All processes ask for it together: each has random numbers of its own."""
        tensors = {f"networks/{name}": tensor for name, tensor in weights_of(self.objective).items()}
        for number, optimizer in enumerate(self.optimizers.values()):
            for parameter, moments in optimizer.state.items():
                tensors |= {f"optimizer {number}/{parameter}/{name}": m for name, m in moments.items()}
        random = {"cpu": torch.get_rng_state()}
        if self.device.type != "cpu":
            random[self.device.type] = torch.get_device_module(self.device).get_rng_state()
        for rank, states in enumerate(processes.collect("a checkpoint", random)):
            tensors |= {f"{_random(rank)}/{device}": state for device, state in states.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        parts = _grouped(tensors)
        load_weights(self.objective, parts["networks"])
        for number, optimizer in enumerate(self.optimizers.values()):
            optimizer.restore(
                {int(weight): m for weight, m in _grouped(parts[f"optimizer {number}"]).items()}
            )
        # A process that the run did not have before keeps the numbers of its seed.
        for device, state in parts[_random(processes.rank())].items():
            if device == "cpu":
                torch.set_rng_state(state)
            elif device == self.device.type:
                torch.get_device_module(self.device).set_rng_state(state)


def check_finite(value: float) -> None:
    if not math.isfinite(value):
        raise InputError(
            "Training stopped: the loss or its gradient is not finite. The best weights so far, if any, are "
            "kept. Train again into a new folder with a lower --learning-rate, or --precision float32."
        )


def _average(topic: str, weights: list[Tensor], loss: float) -> float:
    """Give each weight the whole batch's gradient in place of this shard's, and return the batch's loss."""
    share = processes.share()
    reports = processes.exchange(topic, [share * loss, [weight.grad is not None for weight in weights]])
    losses, reached = zip(*reports, strict=True)
    for weight, *by_process in zip(weights, *reached, strict=True):
        if weight.grad is None and any(by_process):
            weight.grad = torch.zeros_like(weight)
    processes.add_up(topic, [weight.grad for weight in weights if weight.grad is not None], share)
    return float(sum(losses))


def _sum_and_count(figure: Tensor | tuple[Tensor, Tensor]) -> tuple[float, float]:
    if isinstance(figure, Tensor):
        return processes.share() * figure.item(), processes.share()
    return figure[0].item(), figure[1].item()


def _random(rank: int) -> str:
    return f"random {rank}" if rank else "random"


def _grouped(tensors: dict[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    return groups
