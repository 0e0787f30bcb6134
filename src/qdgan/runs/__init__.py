"""The run folder, and the trained generator in it."""

from qdgan.runs.run import Run, Runs, load, load_all

__all__ = ["Run", "Runs", "load", "load_all"]
