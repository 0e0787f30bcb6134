"""Numba's compiler, with its cache wherever that can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

CHECKED_VERSION = (0, 68)  # `_QuickCache` uses Numba's private methods, so any other gets its own cache


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first loads all that it could compile, and SciPy, which doubles a small job's time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        # Where neither the package's folder nor the home can be written, each process compiles again. A
        # shared folder such as /tmp will not do, since Numba unpickles its cache.
        with suppress(RuntimeError):
            if numba.version_info.short == CHECKED_VERSION:
                dispatcher._cache = _QuickCache(function)
            else:
                dispatcher.enable_caching()
        return dispatcher

    return compiled
