"""One loop for every objective, and what leads up to it."""

from qdgan.training.start import train

__all__ = ["train"]
