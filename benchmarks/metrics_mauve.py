"""MAUVE against `mauve-text` on real texts, both with GPT-2: python benchmarks/metrics_mauve.py"""

import sys

import mauve
import numpy as np
from mauve.compute_mauve import get_features_from_input
from metrics_texts import captions
from timing import corpora, report, timed

import qdgan
from qdgan.data.files import read_texts

MODEL, COUNT, SEEDS = "openai-community/gpt2", 500, 10


def their_features(texts):
    return get_features_from_input(None, None, texts, MODEL, 1024, device_id=-1, name="", batch_size=32)


def main():
    references, alike = captions()[:COUNT], captions()[COUNT : 2 * COUNT]
    unlike = read_texts(corpora() / "coco/texygen_train.txt")[::20]
    qdgan.score(alike[:2], references[:2], ["mauve"])  # downloads and imports
    for kind, texts in {"alike": alike, "half unlike": alike[::2] + unlike[::2]}.items():
        ours = timed(lambda texts=texts: qdgan.score(texts, references, ["mauve"])["mauve"].value)
        features = timed(lambda texts=texts: [their_features(side) for side in (references, texts)])
        runs = [
            timed(lambda seed=seed, sides=features.result: mauve.compute_mauve(*sides, seed=seed).mauve)
            for seed in range(SEEDS)
        ]
        seconds, values = np.array(runs).T
        print(f"{kind}: {ours.result:.3f}; over {SEEDS} seeds {values.mean():.3f} ± {values.std():.3f}")
        report(
            f"MAUVE, {COUNT} against {COUNT}", "mauve-text", ours.seconds, features.seconds + seconds.min()
        )
        yield abs(ours.result - values.mean()) <= 2 * values.std()


if __name__ == "__main__":
    agrees = list(main())
    sys.exit(0 if all(agrees) else 1)
