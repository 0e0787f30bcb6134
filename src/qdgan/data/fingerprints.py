"""64-bit hashes of texts, which tell a copy from a new text without keeping the texts."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Fingerprints = NDArray[np.int64]
MOST_WORDS = 100_000  # the rest of an enormous text is hashed as it is; its words would take gigabytes


def fingerprints(texts: Sequence[str]) -> Fingerprints:
    """Texts that differ only in white space get the same one."""
    digests = (
        blake2b(" ".join(text.split(None, MOST_WORDS)).encode(), digest_size=8).digest() for text in texts
    )
    return np.frombuffer(b"".join(digests), dtype="<i8")


def among(wanted: Fingerprints, known: Fingerprints) -> NDArray[np.bool_]:
    """Which of `wanted` are in the sorted array `known`."""
    return known.searchsorted(wanted, "left") < known.searchsorted(wanted, "right")
