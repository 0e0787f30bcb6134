"""What the compiled CPU kernels share."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]
f32 = np.float32

# Starting Numba's threads resets the count of the OpenMP pool that it shares with torch.
_threads = torch.get_num_threads()
numba.get_num_threads()
torch.set_num_threads(_threads)

# A kernel hands each row to an inline function: in the body of a `prange`, Numba drops some stores as dead.
inline = njit(fastmath=True, forceinline=True, error_model="numpy")
kernel = njit(fastmath=True, parallel=True, cache=True, nogil=True, error_model="numpy")


def launch(compiled: Callable[..., None], *tensors: Tensor) -> None:
    """NumPy has no bfloat16, so such a tensor arrives as its bits, in uint16."""
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    compiled(*((t.view(torch.uint16) if t.dtype == torch.bfloat16 else t).numpy() for t in tensors))


@inline
def exp(x: Any) -> Any:
    """e^x for x <= 0, within 3e-7 of its value near 0. Unlike the C library's, a loop over it vectorises."""
    power = max(x * f32(1.4426950409), f32(-127))
    whole = np.rint(power)
    f = power - whole
    # A fit of degree 5 to 2^f on [-1/2, 1/2]; 2^whole is built from its bits, and is 0 at -127.
    fit = f32(0.00967160) + f * f32(0.00132647)
    fit = f32(1) + f * (f32(0.69314698) + f * (f32(0.24022242) + f * (f32(0.05550733) + f * fit)))
    return fit * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
