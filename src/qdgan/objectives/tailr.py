"""TaiLr (Ji et al. 2023), which bounds the total variation distance.

gradient = -E_data[Σ max(b, p / (γ + (1 - γ) p)) ∇ log p]      p: the generator's probability of a token
"""

from pydantic import Field
from torch import Tensor

from qdgan.config import Settings
from qdgan.data.batching import Batch
from qdgan.objectives.mle import MLE, weighted_nll


class TaiLrSettings(Settings):
    gamma: float = Field(0.01, description="Tokens less likely than about this count less.", gt=0, le=1)
    least_weight: float = Field(0.2, description="No token counts less than this.", gt=0, le=1)


class TaiLr(MLE):
    settings_class = TaiLrSettings
    settings: TaiLrSettings

    def loss(self, log_probs: Tensor, batch: Batch) -> Tensor:
        p, gamma = log_probs.detach().exp(), self.settings.gamma
        return weighted_nll(
            log_probs, batch, (p / (gamma + (1 - gamma) * p)).clamp(self.settings.least_weight)
        )
