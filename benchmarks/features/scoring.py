"""The metrics."""

from functools import partial

import peers
from timing import Timing, corpora

import qdgan
from features.bench import Feature, flags

SETS, PAIRS = ["bleu-5", "self-bleu-5"], ["corpus-bleu", *peers.ROUGE]


def score(bench, metrics):
    return partial(qdgan.score, *sides(bench), metrics)


def peer_sets(bench):
    return partial(peers.fast_bleu, *([text.split() for text in side] for side in sides(bench)))


def peer_pairs(bench):
    pairs = sides(bench)
    return lambda: (peers.sacrebleu(*pairs), peers.rouge_score(*pairs))


def scoring(what, metrics, peer, theirs):
    def requests(bench):
        """None where the texts are more than a request may hold."""
        body = {"texts": bench.lines(), "references": bench.lines("references"), "metrics": metrics}
        return (["serve", bench.run()], [("score", body)]) if bench.count <= 30_000 else None

    def command(bench):
        return ["score", bench.file(), *flags(references=bench.file("references"), metrics=",".join(metrics))]

    return Feature(
        f"score {what}, {{:,}} texts".format,
        peer,
        theirs,
        partial(score, metrics=metrics),
        command,
        requests,
        both_files,
    )


def fbd(bench):
    return partial(qdgan.score, *sides(bench, 20), ["fbd"])


def plain_fbd(bench):
    import metrics_fbd

    def work():
        model = metrics_fbd.load()
        features = (metrics_fbd.plain_features(*model, side, 32) for side in sides(bench, 20))
        return metrics_fbd.plain_distance(*features)

    return work


def both_files(bench):
    return bench.file(), bench.file("references")


def sides(bench, stride=1):
    return [bench.lines(name)[::stride] for name in ("texts", "references")]


def compare(bench):
    texts, references = sides(bench, 10)
    return partial(qdgan.compare, texts, texts[::-1], references, ["corpus-bleu"])


def compare_command(bench):
    texts, references = sides(bench, 10)
    paths = [bench.folder / f"compared-{number}.txt" for number in range(3)]
    for path, lines in zip(paths, (texts, texts[::-1], references), strict=True):
        path.write_text("\n".join(lines), encoding="utf-8")
    return ["compare", *paths[:2], *flags(references=paths[2], metrics="corpus-bleu")]


def peer_compare(bench):
    texts, references = sides(bench, 10)
    return partial(peers.sacrebleu_bootstrap, texts, texts[::-1], references)


def mauve(bench):
    return partial(qdgan.score, *sides(bench, 100), ["mauve"])


def peer_mauve(bench):
    import metrics_mauve

    return lambda: metrics_mauve.mauve.compute_mauve(*map(metrics_mauve.their_features, sides(bench, 100)))


def wmd(bench):
    return partial(qdgan.score, *sides(bench, 10), ["wmd"], models={"wmd": corpora() / peers.GLOVE})


def peer_wmd(bench):
    def work():
        (answer,) = peers.gensim_wmd(corpora() / peers.GLOVE, *sides(bench, 10), rounds=1)
        return Timing(answer["reading"] + answer["measuring"], answer)

    return work


QUICK = {
    "score": scoring("BLEU and Self-BLEU", SETS, "fast-bleu", peer_sets),
    "pairs": scoring("corpus BLEU and ROUGE", PAIRS, "sacrebleu, rouge-score", peer_pairs),
    "compare": Feature(
        lambda count: f"compare two sets of {count // 10:,} replies",
        "sacrebleu's paired bootstrap",
        peer_compare,
        compare,
        compare_command,
        needs=both_files,
    ),
}
SLOW = {
    "fbd": Feature(
        lambda count: f"score FBD, {count // 20:,} texts",
        "plain BERT",
        plain_fbd,
        fbd,
        needs=both_files,
    ),
    "mauve": Feature(
        lambda count: f"score MAUVE, {count // 100:,} texts",
        "mauve-text",
        peer_mauve,
        mauve,
        needs=both_files,
    ),
    "wmd": Feature(
        lambda count: f"score WMD, {count // 10:,} pairs", "gensim", peer_wmd, wmd, needs=both_files
    ),
}
