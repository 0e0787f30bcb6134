"""Maximum likelihood: the gradient is -E_data[∇ log p(x)]."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.models import Generator
from qdgan.objectives.objective import Objective, Update, whole


def nll(log_probs: Tensor, batch: Batch) -> Tensor:
    return -log_probs.sum() / batch.mask.sum()


def weighted_nll(log_probs: Tensor, batch: Batch, weights: Tensor) -> Tensor:
    """The weights are scaled to a mean of 1, so that they do not change the size of a step."""
    return -(weights * log_probs).sum() / (weights * batch.mask).sum()


def likelihood_update(
    generator: Generator, batch: Batch, train: Tokens, loss: Callable[[Tensor, Batch], Tensor] = nll
) -> Update:
    log_probs, batch = whole(generator.log_probs(batch), batch)
    tokens = batch.mask.sum()
    # A batch holds texts of like length, so it counts by its tokens, or short texts would count more.
    weighted = loss(log_probs, batch) * (tokens / (len(log_probs) * train.mean_length))
    return Update(generator, weighted, {"train-nll": (-log_probs.detach().sum(), tokens)})


class MLE(Objective):
    def loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        """Nats per token of one batch."""
        return nll(log_probs, batch)

    def held_out_loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        return self.loss(log_probs, batch)

    def updates(self, batch: Batch) -> Iterator[Update]:
        yield likelihood_update(self.generator, batch, self.train_tokens, self.loss)

    def judge(self, batches: Iterable[Batch]) -> dict[str, float]:
        sums = []
        for batch in batches:
            log_probs, tokens = self.generator.log_probs(batch), batch.mask.sum()
            loss = self.held_out_loss(log_probs, batch)
            sums.append(torch.stack([loss * tokens, -log_probs.sum(), tokens]))
        losses, nats, count = torch.stack(sums).cpu().double().sum(0).tolist()
        return {"valid-nll": nats / count, "valid-loss": losses / count}
