"""MixCE (Zhang et al. 2023), which mixes the forward cross-entropy with an estimate of the reverse one.

gradient = -E_data[Σ (η + (1 - η) p) ∇ log p]      p: the generator's probability of a token
"""

from pydantic import Field
from torch import Tensor

from qdgan.config import Settings
from qdgan.data.batching import Batch
from qdgan.objectives.mle import MLE, weighted_nll


class MixCESettings(Settings):
    eta: float = Field(0.5, description="The forward cross-entropy's share; 1 is MLE.", gt=0, le=1)


class MixCE(MLE):
    settings_class = MixCESettings
    settings: MixCESettings

    def loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        eta = self.settings.eta
        return weighted_nll(log_probs, batch, eta + (1 - eta) * log_probs.detach().exp())
