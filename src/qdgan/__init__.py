"""Train text generators with a dial between quality and diversity, and measure that balance exactly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qdgan.errors import InputError as InputError

if TYPE_CHECKING:
    from qdgan.data.aita import prepare_aita as prepare_aita
    from qdgan.data.reddit import collect_reddit as collect_reddit
    from qdgan.metrics import References as References
    from qdgan.metrics import compare as compare
    from qdgan.metrics import measure as measure
    from qdgan.metrics import score as score
    from qdgan.objectives.pi import pi_loss as pi_loss
    from qdgan.report.sweep import sweep as sweep
    from qdgan.runs import Run as Run
    from qdgan.runs import load as load
    from qdgan.study.results import study_results as study_results
    from qdgan.synthetic import write_oracle as write_oracle
    from qdgan.training import train as train
    from qdgan.web.playground import serve as serve
    from qdgan.web.rating import rate as rate

# Loaded on first use, so that someone who only scores texts never waits for torch.
_HOMES = {
    "score": "metrics",
    "measure": "metrics",
    "compare": "metrics",
    "References": "metrics",
    "load": "runs",
    "Run": "runs",
    "pi_loss": "objectives.pi",
    "train": "training",
    "sweep": "report.sweep",
    "write_oracle": "synthetic",
    "prepare_aita": "data.aita",
    "collect_reddit": "data.reddit",
    "serve": "web.playground",
    "rate": "web.rating",
    "study_results": "study.results",
}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qdgan' has no attribute {name!r}")
    return getattr(import_module(f"qdgan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
