"""FBD against plain BERT in float32: python benchmarks/metrics_fbd.py [captions=5000] [replies=5000]

The plain way reads the texts in file order, pads each batch to its longest text and calls `sqrtm`. Both
sides load the model. Each runs once, because the plain way takes minutes.
"""

import math
import sys

import metrics_texts
import numpy as np
import torch
from scipy import linalg
from timing import report, timed
from transformers import AutoModel, AutoTokenizer

import qdgan

MODEL = "google-bert/bert-base-uncased"
BATCH_SIZES = (2, 4, 8, 16, 32, 64)


def load():
    return AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)


@torch.inference_mode()
def plain_features(model, tokenizer, texts, size):
    batches = (texts[start : start + size] for start in range(0, len(texts), size))
    inputs = (tokenizer(batch, padding=True, truncation=True, return_tensors="pt") for batch in batches)
    return torch.cat([model(**batch).last_hidden_state[:, 0].clone() for batch in inputs]).double().numpy()


def plain_distance(ours, theirs):
    one, other = np.cov(ours.T), np.cov(theirs.T)
    gap = ours.mean(axis=0) - theirs.mean(axis=0)
    return math.sqrt(gap @ gap + np.trace(one + other - 2 * linalg.sqrtm(one @ other).real))


def race(kind, count):
    texts, references = metrics_texts.two_sets(getattr(metrics_texts, kind)(), count)
    qdgan.score(texts[:2], references[:2], ["fbd"])  # downloads and imports
    loading = timed(load)

    def features(some, size):
        return timed(lambda: plain_features(*loading.result, some, size))

    best = min(BATCH_SIZES, key=lambda size: features(texts[:64], size).seconds)
    sides = [features(side, best) for side in (texts, references)]
    plain = timed(lambda: plain_distance(*(side.result for side in sides)))
    ours = timed(lambda: qdgan.score(texts, references, ["fbd"])["fbd"])
    error = abs(ours.result.value / plain.result - 1)
    print(f"{ours.result.signature}: {ours.result.value:.4f} against {plain.result:.4f}, {error:.2%} apart")
    seconds = sum(step.seconds for step in (loading, *sides, plain))
    work = f"FBD, {count:,} {kind} against {count:,}"
    return report(work, f"float32 in batches of {best}", ours.seconds, seconds, 3) and error < 0.01


if __name__ == "__main__":
    jobs = [job.split("=") for job in sys.argv[1:] or ["captions=5000", "replies=5000"]]
    met = [race(kind, int(count)) for kind, count in jobs]
    sys.exit(0 if all(met) else 1)
