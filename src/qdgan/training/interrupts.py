"""Letting a step finish and be saved when the user, or a job scheduler, asks the process to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM sets the event, and takes effect after this block. A second one does so at once."""
    interrupt, received = threading.Event(), list[int]()
    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    # None is a handler from outside Python, which could not be put back.
    handlers = {n: old for n, old in handlers.items() if on_main_thread and old is not None}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        interrupt.set()
        restore()

    for number in handlers:
        signal.signal(number, note)
    try:
        yield interrupt
    finally:
        restore()
        if signal.SIGTERM in received:
            signal.raise_signal(signal.SIGTERM)
    if received:  # it came during the last validation
        raise KeyboardInterrupt
