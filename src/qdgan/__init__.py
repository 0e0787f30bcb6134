"""Train text generators with a dial between quality and diversity, and measure that balance exactly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qdgan.errors import InputError as InputError

if TYPE_CHECKING:
    from qdgan.metrics import score as score

# Loaded on first use, so that someone who only scores texts never waits for torch.
_HOMES = {
    "score": "metrics",
}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qdgan' has no attribute {name!r}")
    return getattr(import_module(f"qdgan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
