"""For the commands that need torch."""

import gc
import sys


def load_torch() -> None:
    """With the garbage collector off: it would walk torch's objects again and again, and free none."""
    if "torch" not in sys.modules:
        gc.disable()
        import qdgan.runs  # noqa: F401

        gc.freeze()
        gc.enable()
