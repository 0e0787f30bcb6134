"""What the compiled CPU kernels share. NumPy has no bfloat16, so such tensors arrive as uint16 bits."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba import njit, types
from numba.extending import overload
from numpy.typing import NDArray
from torch import Tensor

from qdgan.jit import jit

Array = NDArray[Any]
f32 = np.float32

# Starting Numba's threads resets the count of the OpenMP pool that it shares with torch.
_threads = torch.get_num_threads()
numba.get_num_threads()
torch.set_num_threads(_threads)

inline = njit(fastmath=True, forceinline=True, _nrt=False)  # no reference counts on the rows
# Give each row's work a function of its own: in the body of a `prange`, Numba drops some stores as dead code.
kernel = jit(fastmath=True, parallel=True, nogil=True)


def widen(stored: Any) -> Any:
    """A stored number as float32."""


@overload(widen, jit_options={"forceinline": True})
def _(stored):  # type: ignore[no-untyped-def]
    if stored == types.uint16:
        return lambda stored: np.uint32(np.uint32(stored) << 16).view(np.float32)
    return lambda stored: stored


def narrow(value: Any, like: Any) -> Any:
    """A float32 in the form that the array `like` stores."""


@overload(narrow, jit_options={"forceinline": True})
def _(value, like):  # type: ignore[no-untyped-def]
    if like.dtype == types.uint16:
        return lambda value, like: np.uint16(np.uint32(f32(value).view(np.uint32) + 0x8000) >> 16)
    return lambda value, like: value


def run(compiled: Callable[..., None], *arguments: object) -> None:
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    compiled(*(_array(argument) if isinstance(argument, Tensor) else argument for argument in arguments))


def _array(tensor: Tensor) -> Array:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
