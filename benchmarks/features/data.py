"""Reading, tokenizing, and making data sets."""

import csv
import json
from collections import Counter
from functools import partial

import numpy as np
from timing import corpora

import qdgan
from features.bench import PLAIN_ROWS, Bench, Feature, flags


def table(bench):
    if not (path := bench.folder / "table.csv").exists():
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(bench.lines() * 10)])
    return path


def read(bench):
    from qdgan.data.files import read_texts

    return partial(read_texts, table(bench))


def plain_read(bench):
    def work():
        with table(bench).open(encoding="utf-8", newline="") as file:
            return [row["text"].strip() for row in csv.DictReader(file)]

    return work


def tokenize(bench):
    from qdgan.data.tokenizers import Tokenizer

    texts = bench.lines()
    return lambda: Tokenizer.learn("subword", texts, 8000).encode(texts)


def plain_tokenize(bench):
    from tokenizers import ByteLevelBPETokenizer

    def work():
        tokenizer = ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(texts, vocab_size=8000, min_frequency=20, show_progress=False)
        return [encoding.ids for encoding in tokenizer.encode_batch(texts)]

    texts = bench.lines()
    return work


def oracle(bench):
    write = qdgan.write_oracle
    return lambda: write(bench.new(), texts=bench.count // 4)


def plain_oracle(bench):
    import plain

    from qdgan.models.oracle import build_oracle, random_weights

    def work():
        model = plain.like(build_oracle(random_weights(5000, np.random.default_rng(0)), 20))
        np.savetxt(bench.new(), model.sample(bench.count // 2, PLAIN_ROWS, 20), "%d")

    return work


def captions(bench):
    if not (path := bench.folder / "captions.json").exists():
        path.write_text(json.dumps({"annotations": [{"caption": text} for text in bench.lines()]}))
    return path


def prepare(bench, name, source):
    recipe = getattr(qdgan, f"prepare_{name}")
    return lambda: recipe(source(bench), bench.new())


def plain_prepare(bench, name):
    """Tokenize, count, drop the texts with rare words, and write one file."""
    from nltk import NLTKWordTokenizer, wordpunct_tokenize

    def work():
        if name == "coco":
            split, notes = (
                NLTKWordTokenizer().tokenize,
                json.loads(captions(bench).read_text())["annotations"],
            )
            texts = [split(note["caption"].lower()) for note in notes]
        else:
            texts = list(map(wordpunct_tokenize, bench.lines()))
        uses = Counter(word for text in texts for word in text)
        bench.new().write_text("\n".join(" ".join(t) for t in texts if all(uses[word] > 1 for word in t)))

    return work


def preparing(name, source):
    return Feature(
        f"prepare {name}, {{:,}} texts".format,
        "NLTK",
        partial(plain_prepare, name=name),
        partial(prepare, name=name, source=source),
        lambda bench: ["data", "prepare", name, source(bench), "--out", bench.new()],
        needs=source,
    )


def posts(bench):
    if not (path := bench.folder / "posts.csv").exists():
        with (corpora() / "aita" / "train_raw.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[: 1 + bench.count // 10]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    return path


QUICK = {
    "read": Feature(lambda count: f"read {10 * count:,} rows of CSV", "csv", plain_read, read, needs=table),
    "tokenize": Feature(
        "learn subwords and encode {:,} texts".format, "tokenizers", plain_tokenize, tokenize
    ),
    "oracle": Feature(
        lambda count: f"write {count // 2:,} texts of an oracle",
        "plain PyTorch",
        plain_oracle,
        oracle,
        lambda bench: ["data", "oracle", *flags(out=bench.new(), texts=bench.count // 4)],
    ),
    "coco": preparing("coco", captions),
    "news": preparing("news", Bench.file),
    "aita": Feature(
        lambda count: f"prepare aita, {count // 10:,} posts",
        python=partial(prepare, name="aita", source=posts),
        command=lambda bench: ["data", "prepare", "aita", posts(bench), "--out", bench.new()],
        needs=posts,
    ),
}
