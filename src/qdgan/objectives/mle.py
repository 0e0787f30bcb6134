"""Maximum likelihood: the gradient is -E_data[∇ log p(x)]."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.objectives.objective import Objective, Update


class MLE(Objective):
    def loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        """Nats per token of one batch."""
        return -log_probs.sum() / batch.mask.sum()

    def updates(self, batch: Batch) -> Iterator[Update]:
        log_probs, tokens = self.generator.log_probs(batch), batch.mask.sum()
        # A batch holds texts of like length, so it counts by its tokens, or short texts would count more.
        loss = self.loss(log_probs, batch) * (tokens / (len(log_probs) * self.train_tokens.mean_length))
        yield Update(self.generator, loss, {"train-nll": (-log_probs.detach().sum(), tokens)})

    def judge(self, batches: Iterable[Batch]) -> dict[str, float]:
        sums = []
        for batch in batches:
            log_probs, tokens = self.generator.log_probs(batch), batch.mask.sum()
            sums.append(torch.stack([self.loss(log_probs, batch) * tokens, -log_probs.sum(), tokens]))
        loss, nll, count = torch.stack(sums).cpu().double().sum(0).tolist()
        return {"valid-nll": nll / count, "valid-loss": loss / count}
