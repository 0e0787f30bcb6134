"""Messages and progress bars, on standard error so that standard output holds only results."""

import sys
from typing import NoReturn

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(total: int, description: str, unit: str, done: int = 0) -> "tqdm[NoReturn]":
    """A bar with the time left. It shows only on a terminal, and only for work that takes a while."""
    return tqdm(total=total, initial=done, desc=description, unit=unit, disable=None, leave=False, delay=0.5)
