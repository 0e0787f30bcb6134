"""The run folder, and the trained generator in it."""

from qdgan.runs.run import Run, load

__all__ = ["Run", "load"]
