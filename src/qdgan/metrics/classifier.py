"""A linear classifier of texts, on words and pairs of words. It reads a text of any length whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from qdgan.metrics.arrays import Floats, Ints

BUCKETS = 1 << 19
FEWEST_USES = 3
WORDS = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"  # a Chinese or Japanese character counts as one
# A text's start and end, such as a title and an afterthought, count again on their own. In characters.
FIELDS = ((slice(None), 1.0), (slice(100), 0.4), (slice(-400, None), 0.5))


@dataclass(frozen=True)
class Classifier:
    """Classes count alike in training, so its scores are log-probabilities under an even prior."""

    used: Ints  # the buckets, field after field, that are common enough
    rarity: Floats  # their inverse document frequencies
    weights: Floats  # [used, classes]
    bias: Floats

    @classmethod
    def fit(cls, texts: Sequence[str], classes: Ints, strength: float) -> Self:
        """`classes` has each number from 0 to the last. `strength` is the inverse of the weights' penalty."""
        counts = _counts(texts)
        uses = np.bincount(counts.indices, minlength=1)
        used = np.flatnonzero(uses >= min(FEWEST_USES, int(uses.max())))
        rarity = (1 + np.log((1 + len(texts)) / (1 + uses[used]))).astype(np.float32)
        # The default tolerance stops it early, since so many weights each have a tiny gradient.
        model = LogisticRegression(alpha=1 / strength, class_weight="balanced", solver="newton-cg", tol=1e-6)
        model.fit(_features(counts, used, rarity), classes)
        spare = classes.max() + 1 - len(model.coef_)  # of two classes, only the second has weights
        return cls(
            used, rarity, np.pad(model.coef_.T, ((0, 0), (spare, 0))), np.pad(model.intercept_, (spare, 0))
        )

    def scores(self, texts: Sequence[str]) -> Floats:
        return np.asarray(_features(_counts(texts), self.used, self.rarity) @ self.weights + self.bias)


def _counts(texts: Sequence[str]) -> Any:
    hashing = HashingVectorizer(
        token_pattern=WORDS, ngram_range=(1, 2), n_features=BUCKETS, alternate_sign=False, norm=None
    )
    return sparse.hstack([hashing.transform(text[field] for text in texts) for field, _ in FIELDS], "csr")


def _features(counts: Any, used: Ints, rarity: Floats) -> Any:
    features = counts[:, used]
    features.data = (1 + np.log(features.data)) * rarity[features.indices]
    fields = ((features[:, used // BUCKETS == number], weight) for number, (_, weight) in enumerate(FIELDS))
    return sparse.hstack([weight * normalize(part) for part, weight in fields if part.shape[1]], "csr")
