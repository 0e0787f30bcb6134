"""Settings chosen from the data. The formulas fit validation results from 2,000 to 75,000 texts."""

import math

import numpy as np

from qdgan.config import Settings
from qdgan.data.tokens import Tokens

SMALL, LARGE = 100_000, 5_000_000  # tokens of training text


def vocabulary(settings: Settings) -> Settings:
    return settings.fill(vocabulary=50_000 if settings.tokenizer == "whitespace" else 8000)


def max_length(settings: Settings, train: Tokens) -> Settings:
    """Only a text far longer than the others is cut."""
    usual = int(np.quantile(train.lengths, 0.99, method="lower"))
    return settings.fill(max_length=min(1024, max(128, 2 * usual)))


def training(settings: Settings, train: Tokens, vocabulary: int, synthetic: bool) -> Settings:
    mle = _for_mle(settings.for_mle(), train, vocabulary, synthetic)
    return settings.complete(mle, -(-len(train) // mle.batch_size), train.mean_length)


def _for_mle(settings: Settings, train: Tokens, vocabulary: int, synthetic: bool) -> Settings:
    exact = "epochs" in settings.model_fields_set
    tokens, transformer = len(train.ids), settings.model == "transformer"
    most_texts = 32 if tokens < SMALL else 64 if tokens < LARGE else 128
    settings = settings.fill(
        hidden=32 if synthetic else 128 if tokens < SMALL or transformer else 256,
        layers=2 if transformer else 1,
        # Long texts come in smaller batches, of about 2,000 tokens.
        batch_size=min(most_texts, max(8, 2 ** round(math.log2(2048 / train.mean_length)))),
        epochs=min(30, max(1, round(25 * (200_000 / tokens) ** 0.6))),
    )
    hidden = settings.hidden
    settings = settings.fill(learning_rate=0.03 * min(1, 32 / hidden) ** 0.75 / (2 if transformer else 1))
    weights = 2 * vocabulary * hidden + (12 if transformer else 8) * hidden**2 * settings.layers
    # Overfitting grows with the weights for each token, and needs texts to be seen again.
    dropout = min(0.5, max(0, 0.1 + 0.11 * math.log(weights / tokens))) * min(1, (settings.epochs - 1) / 8)
    dropout *= 0.65 if transformer else 1  # it applies in more places
    steps = len(train) / settings.batch_size
    return settings.fill(
        dropout=round(dropout, 2),
        # Capped so that a weight remembers more than one epoch.
        weight_decay=min(0.15, 0.7 / (settings.learning_rate * steps)),
        patience=0 if exact else max(3, settings.epochs // 3),
    )
