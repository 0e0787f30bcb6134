"""FBD's variants on real text: python benchmarks/metrics_fbd_variants.py [coco] [texygen] [news]

The π paper gives 3.581 for COCO's training set against its test set, and 3.317 for News.
"""

import sys

import numpy as np
from timing import corpora

from qdgan.data.files import read_texts
from qdgan.metrics.frechet import frechet
from qdgan.metrics.pretrained import Pretrained

# The files' prefix, and the size of the paper's test set.
SPLITS = {"coco": ("coco/", 5_000), "texygen": ("coco/texygen_", 5_000), "news": ("news/", 10_000)}


def main(names):
    bert = Pretrained("google-bert/bert-base-uncased", fast=True)
    weight, bias = (part.float().numpy(force=True) for part in bert.model.pooler.dense.parameters())
    for name in names:
        prefix, size = SPLITS[name]
        sides = []
        for part in ("train", "test"):
            texts = read_texts(corpora() / f"{prefix}{part}.txt")
            rows = np.random.default_rng(0).permutation(len(texts))[:size]
            sides.append(bert.features([texts[row] for row in rows], "first", f"{name}, {part}"))
        for count in (size, 500):
            first, _ = frechet(*(side[:count] for side in sides))
            pooler, _ = frechet(*(np.tanh(side[:count] @ weight.T + bias) for side in sides))
            print(
                f"{name}, {count:,} against {count:,}: first token {first:.3f}, squared {first**2:.3f}; "
                f"pooler {pooler:.3f}, squared {pooler**2:.3f}"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or SPLITS)
