"""Numba's compiler, with its cache wherever that can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            # Neither the package's folder nor the home can be written. A shared folder such as /tmp will
            # not do, since Numba unpickles its cache.
            return njit(**options)(function)

    return compiled
