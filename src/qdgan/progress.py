"""Messages and progress bars, on standard error so that standard output holds only results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

from tqdm import tqdm

_hushed = ContextVar("hushed", default=False)
_no_bars = ContextVar("no_bars", default=False)


def say(message: str) -> None:
    if not _hushed.get():
        tqdm.write(message, file=sys.stderr)


@contextmanager
def hushed(bars: bool = False) -> Iterator[None]:
    """No messages inside this block, and with `bars`, no progress bars either."""
    before, bars_before = _hushed.set(True), _no_bars.set(bars or _no_bars.get())
    try:
        yield
    finally:
        _hushed.reset(before)
        _no_bars.reset(bars_before)


def progress(total: int, description: str, unit: str, done: int = 0) -> tqdm[NoReturn]:
    """A bar with the time left. It shows only on a terminal, and only for work that takes a while."""
    off = _no_bars.get() or None
    return tqdm(
        total=total, initial=done, desc=description, unit=f" {unit}", disable=off, leave=False, delay=0.5
    )
