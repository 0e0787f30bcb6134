"""Train text generators with a dial between quality and diversity, and measure that balance exactly."""

from qdgan.errors import InputError

# Lazy, so that someone who only scores texts never waits for torch.
lazy from qdgan.data.aita import prepare_aita
lazy from qdgan.data.reddit import collect_reddit
lazy from qdgan.metrics import References, compare, measure, score
lazy from qdgan.objectives.pi import pi_loss
lazy from qdgan.report.sweep import sweep
lazy from qdgan.runs import Run, load
lazy from qdgan.study.results import study_results
lazy from qdgan.synthetic import write_oracle
lazy from qdgan.training import train
lazy from qdgan.web import rate, serve

__all__ = [
    "InputError",
    "References",
    "Run",
    "collect_reddit",
    "compare",
    "load",
    "measure",
    "pi_loss",
    "prepare_aita",
    "rate",
    "score",
    "serve",
    "study_results",
    "sweep",
    "train",
    "write_oracle",
]
