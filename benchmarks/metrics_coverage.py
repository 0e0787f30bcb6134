"""How often the 95% intervals cover: python benchmarks/metrics_coverage.py [sets] [pairs] [fbd] [mauve]

A source draws independently from a pool of real texts. Each trial scores a fresh draw, and the truth is the
mean over all trials. A difference is between two sources.
"""

import sys
from collections import defaultdict

import numpy as np
from metrics_texts import captions, replies
from timing import corpora

import qdgan
from qdgan.data.files import read_texts
from qdgan.metrics import Estimate, mean_score
from qdgan.metrics.catalog import METRICS
from qdgan.metrics.intervals import POSITIVE, difference, mean

SETS = [
    "bleu-5",
    "self-bleu-2",
    "self-bleu-5",
    "ms-jaccard-3",
    "distinct-1",
    "distinct-3",
    "unique",
    "novelty",
    "length",
]
PAIRS = ["corpus-bleu", "rouge-1", "rouge-2", "rouge-l", "rouge-lsum", "wmd"]
rng = np.random.default_rng(0)


def simulate(title, trial, trials, paired=False):
    """`trial` returns the estimates for each source by name. The last source is compared with the first."""
    scores = defaultdict(lambda: defaultdict(list))
    for _ in range(trials):
        sources = trial()
        first, *_, last = sources.values()
        for metric in first:
            for source, estimates in sources.items():
                scores[metric][source].append(estimates[metric].score)
            scores[metric]["difference"].append(difference(first[metric], last[metric], paired))
    print(f"{title}, {trials:,} trials")
    for metric, by_source in scores.items():
        print(f"  {metric:17}", *(f"{source} {coverage(found):.1%} " for source, found in by_source.items()))


def coverage(scores, truth=None):
    truth = np.mean([score.value for score in scores]) if truth is None else truth
    return np.mean([score.low - 1e-12 <= truth <= score.high + 1e-12 for score in scores])


def draw(pool, count):
    return [pool[row] for row in rng.integers(len(pool), size=count)]


def sets():
    short, long = captions(), replies()
    # A collapsed generator: the k-th caption has a probability in proportion to 1 / k.
    weights = 1 / np.arange(1, len(short) + 1)
    collapsed = [short[row] for row in rng.choice(len(short), 10**6, p=weights / weights.sum())]
    near, far = qdgan.References(short[1::20]), qdgan.References(long[1::10])
    sources = {"captions": (short, near), "replies": (long, far), "collapsed": (collapsed, near)}
    for count in (100, 1000):
        simulate(
            f"{count:,} texts",
            lambda n=count: {
                name: qdgan.measure(draw(pool, n), r, SETS) for name, (pool, r) in sources.items()
            },
            1000,
        )

    def self_bleu(texts):
        return qdgan.measure(texts, metrics=["self-bleu-5"])["self-bleu-5"]

    samples = [draw(short, 1000) for _ in range(1000)]
    estimates = list(map(self_bleu, samples))
    plain = coverage([mean_score(estimate.per_text, "") for estimate in estimates])
    resampled = np.mean([self_bleu(draw(sample, 1000)).value for sample in samples])
    print(f"self-bleu-5 of 1,000 captions is {np.mean([estimate.value for estimate in estimates]):.3f}.")
    print(
        f"Resampled with replacement it is {resampled:.3f}. The interval of a plain mean covers {plain:.1%}."
    )


def pairs():
    pool, models = replies()[:6000], {"wmd": corpora() / "vectors/glove.6B.50d.top10k.txt"}

    def copies(kept):
        return [" ".join(word for word in text.split(" ") if rng.random() < kept) for text in pool]

    # The distance of a pair does not depend on the others, so each is computed once.
    systems = {"close": copies(0.8), "unrelated": pool[::-1], "closer": copies(0.85)}
    slow = {
        name: qdgan.measure(texts, pool, ["wmd"], models=models)["wmd"] for name, texts in systems.items()
    }

    def trial(count):
        rows = rng.integers(len(pool), size=count)
        references = qdgan.References([pool[row] for row in rows])
        names = [*PAIRS[:-1], "verdict-accuracy", "verdict-f1"]
        return {
            name: qdgan.measure([texts[row] for row in rows], references, names)
            | {"wmd": mean(slow[name].per_text[rows], "", POSITIVE)}
            for name, texts in systems.items()
        }

    for count in (100, 1000):
        simulate(f"{count:,} pairs", lambda n=count: trial(n), 1000, paired=True)


def features(metric, pooling, distance, trials):
    from qdgan.metrics.pretrained import Pretrained

    model = Pretrained(METRICS[metric].model, fast=True)
    other_split = read_texts(corpora() / "coco/texygen_train.txt")[::3]
    alike, unlike = (model.features(texts, pooling, metric) for texts in (captions()[:4000], other_split))

    def estimate(pool, count):
        value, influence = distance(pool[rng.integers(len(pool), size=count)], alike[:count])
        return {metric: Estimate(value, "", influence, bounds=POSITIVE)}

    for count in (100, 500):
        simulate(
            f"{count:,} texts",
            lambda n=count: {"alike": estimate(alike[n:], n), "unlike": estimate(unlike, n)},
            trials,
        )


def fbd():
    from qdgan.metrics.frechet import frechet

    features("fbd", "first", frechet, 300)


def mauve():
    from qdgan.metrics.mauve import divergence_area

    features("mauve", "last", divergence_area, 300)


if __name__ == "__main__":
    parts = {"sets": sets, "pairs": pairs, "fbd": fbd, "mauve": mauve}
    for part in sys.argv[1:] or parts:
        parts[part]()
