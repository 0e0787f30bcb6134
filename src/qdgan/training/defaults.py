"""Settings chosen from the data."""

import math

import numpy as np

from qdgan.config import Settings
from qdgan.data.tokens import Tokens


def vocabulary(settings: Settings) -> Settings:
    return settings.fill(vocabulary=50_000 if settings.tokenizer == "whitespace" else 8000)


def max_length(settings: Settings, train: Tokens) -> Settings:
    """Only a text far longer than the others is cut."""
    usual = int(np.quantile(train.lengths, 0.99))
    return settings.fill(max_length=min(1024, max(128, 2 * usual)))


def training(settings: Settings, train: Tokens, synthetic: bool) -> Settings:
    tokens = len(train.ids)
    transformer = settings.model == "transformer"
    settings = settings.fill(
        hidden=32 if synthetic else 128 if tokens < 100_000 else 256,
        layers=2 if transformer else 1,
        batch_size=int(
            np.clip(2 ** round(math.log2(2048 / train.mean_length)), 8, 32 if tokens < 100_000 else 64)
        ),
        patience=0 if "epochs" in settings.model_fields_set else 5,
        epochs=int(np.clip(round(25 * (200_000 / tokens) ** 0.6), 1, 30)),
    )
    return settings.fill(
        learning_rate=min(0.03, (0.5 if transformer else 1) / settings.hidden),
        weight_decay=0.15,
        dropout=0.15,
    )
