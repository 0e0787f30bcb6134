"""Texts in, scores out."""

from qdgan.metrics.catalog import check_metrics, needs_pairs
from qdgan.metrics.corpus import References
from qdgan.metrics.intervals import Estimate, Score, mean_score, share_score
from qdgan.metrics.scoring import Comparison, compare, measure, score

__all__ = [
    "Comparison",
    "Estimate",
    "References",
    "Score",
    "check_metrics",
    "compare",
    "mean_score",
    "measure",
    "needs_pairs",
    "score",
    "share_score",
]
