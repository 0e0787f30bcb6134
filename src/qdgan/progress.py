"""Messages and progress bars, on standard error so that standard output holds only results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

from tqdm import tqdm

_hushed = ContextVar("hushed", default=False)


def say(message: str) -> None:
    if not _hushed.get():
        tqdm.write(message, file=sys.stderr)


@contextmanager
def hushed() -> Iterator[None]:
    """No messages inside this block. Progress bars still show."""
    before = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(before)


def progress(total: int, description: str, unit: str, done: int = 0) -> tqdm[NoReturn]:
    """A bar with the time left. It shows only on a terminal, and only for work that takes a while."""
    return tqdm(
        total=total, initial=done, desc=description, unit=f" {unit}", disable=None, leave=False, delay=0.5
    )
