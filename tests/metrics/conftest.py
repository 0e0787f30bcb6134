import random

import pytest

from qdgan.data.files import read_texts

WORDS = ["a", "b", "c", "the", "cat", "sat", "кот", "猫", "é", "."]


@pytest.fixture
def random_texts():
    """Seeded texts from few words, so that n-grams repeat: empty, short, long, copied and non-Latin."""

    def make(seed, count, words=WORDS, longest=12):
        rng = random.Random(seed)
        words = words[: rng.randint(2, len(words))]
        texts = []
        for _ in range(count):
            length = rng.choice([0, 1, 2, rng.randint(3, longest), rng.randint(3, longest)])
            fresh = " ".join(rng.choices(words, k=length))
            texts.append(rng.choice(texts) if texts and rng.random() < 0.15 else fresh)
        return texts

    return make


@pytest.fixture(scope="session")
def replies(corpora):
    """Two sets of 998 real replies."""
    return [read_texts(corpora / f"aita/paper_{part}.csv", "comments") for part in ("test", "valid")]
