"""The metrics against their peers: python benchmarks/metrics_peers.py [bleu] [paired] [posts]

Every call starts from lists of strings and keeps nothing from the last. Only qdgan computes intervals.
"""

import math
import re
import sys
from statistics import fmean

import bleuscore
from metrics_texts import captions, posts, replies, two_sets
from peers import GLOVE, ROUGE, fast_bleu, gensim_wmd, rouge_score, sacrebleu
from timing import corpora, report, side_by_side

import qdgan


def race(work, ours, peers, rounds=7):
    """`ours` returns scores, and each peer, given as (function, target), the same values in a list."""
    mine, *timings = side_by_side(ours, *(function for function, _ in peers.values()), rounds=rounds)
    for (peer, (_, target)), theirs in zip(peers.items(), timings, strict=True):
        for score, value in zip(mine.result.values(), theirs.result, strict=True):
            assert math.isclose(score.value, value, abs_tol=1e-6), f"{peer} gives {value}, not {score}"
        yield work, peer, mine.seconds, theirs.seconds, target


def bleu(kind, texts, references):
    def theirs():
        return fast_bleu(tokens, reference_tokens)

    def ours():
        return qdgan.score(texts, references, ["bleu-5", "self-bleu-5"], tokenizer="whitespace")

    tokens, reference_tokens = [text.split() for text in texts], [text.split() for text in references]
    ours()
    return race(f"BLEU-5 and Self-BLEU-5, {kind}", ours, {"fast-bleu": (theirs, 50)}, rounds=2)


def corpus_bleu(kind, texts, references):
    nested = [[reference] for reference in references]
    peers = {
        "sacrebleu": (lambda: sacrebleu(texts, references), 5),
        "bleuscore": (lambda: [bleuscore.compute(nested, texts, ref_len_method="closest")["bleu"]], 2),
    }
    return race(f"corpus BLEU, {kind}", lambda: qdgan.score(texts, references, ["corpus-bleu"]), peers)


def rouge(kind, texts, references):
    # `rouge-score` drops letters outside ASCII, so the values agree only without them.
    texts, references = ([re.sub(r"[^\0-\x7f]", " ", text) for text in side] for side in (texts, references))

    peers = {"rouge-score": (lambda: rouge_score(texts, references), 20)}
    return race(f"four ROUGE scores, {kind}", lambda: qdgan.score(texts, references, ROUGE), peers, rounds=3)


def wmd(kind, texts, references):
    path = corpora() / GLOVE
    texts, references = (
        [" ".join(re.findall("[a-z]+", t.lower())) for t in side] for side in (texts, references)
    )

    def ours(against):
        return qdgan.score(texts, against, ["wmd"], models={"wmd": path})

    answers, prepared = gensim_wmd(path, texts, references, rounds=5), qdgan.References(references)
    warm, cold = side_by_side(lambda: ours(prepared), lambda: ours(references), rounds=7)
    # qdgan counts a text with no known word as 2.
    theirs = fmean(min(distance, 2) for distance in answers[0]["distances"])
    assert math.isclose(cold.result["wmd"].value, theirs, abs_tol=1e-6)
    measuring, reading = (min(answer[part] for answer in answers) for part in ("measuring", "reading"))
    yield f"WMD, {kind}, vectors in memory", "gensim", warm.seconds, measuring, 5
    yield f"WMD, {kind}, reading the vectors", "gensim", cold.seconds, reading + measuring, 5


def races(parts):
    for kind, texts in {"captions": captions(), "replies": replies()}.items():
        if "bleu" in parts:
            yield from bleu(f"10,000 {kind} against 10,000", *two_sets(texts, 10_000))
        if "paired" in parts:
            for count, metrics in {998: [corpus_bleu, rouge, wmd], 8_000: [corpus_bleu]}.items():
                for metric in metrics:
                    yield from metric(f"{count:,} pairs of {kind}", *two_sets(texts, count))
    if "posts" in parts:
        for metric in (corpus_bleu, rouge, wmd):
            # The targets are for captions and replies.
            yield from (result[:-1] for result in metric("200 pairs of posts", *two_sets(posts(), 200)))


if __name__ == "__main__":
    met = [report(*result) for result in races(sys.argv[1:] or ["bleu", "paired", "posts"])]
    sys.exit(0 if all(met) else 1)
