"""glibc hands large freed blocks back to the system, which then has to fault each page in again.

Training frees and allocates the same tensors at every step, and would spend up to half its time on that.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

GLIBC = platform.libc_ver()[0] == "glibc"
MOST_DRIFT = 500_000_000  # bytes
TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4  # from malloc.h


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Inside this block, freed memory stays with the process."""
    if not GLIBC:
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(MMAP_MAX, 0)
    libc.mallopt(TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # The values that glibc reaches by itself once it has met large blocks.
        for option, value in ((MMAP_MAX, 65_536), (MMAP_THRESHOLD, 32 << 20), (TRIM_THRESHOLD, 64 << 20)):
            libc.mallopt(option, value)
        libc.malloc_trim(0)


class Heap:
    """Tensors of ever new shapes leave holes, which would add up to gigabytes."""

    def __init__(self) -> None:
        self.process, self.needed = psutil.Process(), 0

    def tidy(self) -> None:
        """After each step. The first step after the holes are handed back shows what a step needs."""
        resident = self.process.memory_info().rss
        self.needed = self.needed or resident
        if GLIBC and resident > self.needed + MOST_DRIFT:
            ctypes.CDLL(None).malloc_trim(0)
            self.needed = 0
