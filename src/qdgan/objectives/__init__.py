"""One file for each method."""

from qdgan.objectives.cot import CoT
from qdgan.objectives.gumbel import Gumbel
from qdgan.objectives.leakgan import LeakGAN
from qdgan.objectives.mixce import MixCE
from qdgan.objectives.mle import MLE
from qdgan.objectives.objective import Objective
from qdgan.objectives.pi import Pi
from qdgan.objectives.seqgan import SeqGAN
from qdgan.objectives.tailr import TaiLr

OBJECTIVES: dict[str, type[Objective]] = {
    "pi": Pi,
    "mle": MLE,
    "tailr": TaiLr,
    "mixce": MixCE,
    "seqgan": SeqGAN,
    "leakgan": LeakGAN,
    "cot": CoT,
    "gumbel": Gumbel,
}
