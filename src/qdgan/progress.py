"""Messages and progress bars, on standard error so that standard output holds only results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import RLock
from typing import NoReturn, TextIO

from tqdm import tqdm

_hushed = ContextVar("hushed", default=False)
_no_bars = ContextVar("no_bars", default=False)


class _Bar(tqdm):  # type: ignore[type-arg]
    """tqdm's own lock spans processes. That starts a helper process, which a short command can do without."""


_Bar.set_lock(RLock())


def say(message: str) -> None:
    """A message that cannot be shown, as after `2>&1 | head`, is no reason to stop the work."""
    if not _hushed.get() and sys.stderr is not None:
        try:
            _Bar.write(message, file=sys.stderr)
        except OSError:
            discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send the rest of a broken stream nowhere. Python would fail when it flushes at exit."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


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
    off = _no_bars.get() or sys.stderr is None or None
    return _Bar(
        total=total, initial=done, desc=description, unit=f" {unit}", disable=off, leave=False, delay=0.5
    )
