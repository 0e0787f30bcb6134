"""One file for each method."""

from qdgan.objectives.mle import MLE
from qdgan.objectives.objective import Objective
from qdgan.objectives.pi import Pi

OBJECTIVES: dict[str, type[Objective]] = {
    "pi": Pi,
    "mle": MLE,
}
