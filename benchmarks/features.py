"""What `everything.py` times. Each side prepares in a fresh process, and returns the call to time.

Libraries are imported inside the sides, so that each has only its own in its time and memory.
"""

import csv
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import peers
from timing import Timing, apart

import qdgan
from qdgan.progress import hushed

HIDDEN, BATCH, PLAIN_ROWS = 64, 64, 256
TEMPERATURES = [0.8, 1.0]
SETS, PAIRS = ["bleu-5", "self-bleu-5"], ["corpus-bleu", *peers.ROUGE]


@dataclass(frozen=True)
class Bench:
    """One size's files, made when they are first needed."""

    folder: Path
    count: int
    precision: str

    def file(self, name="texts"):
        """Texts like captions, or "words": texts in which nearly every word is another."""
        if not (path := self.folder / f"{name}.txt").exists():
            from metrics_commands import chained_captions, random_words, write

            words, ids = (random_words if name == "words" else chained_captions)(self.count)
            write(path, (" ".join([words[i] for i in row]) for row in ids.tolist()))
        return path

    def lines(self, name="texts"):
        return self.file(name).read_text(encoding="utf-8").splitlines()

    def run(self, name="lstm"):
        if not (self.folder / name).exists():
            apart(_train_runs, self, ["transformer"] if name == "transformer" else ["lstm", "sized"])
        return self.folder / name

    def new(self):
        return self.folder / f"out-{len(list(self.folder.iterdir()))}"

    def settings(self, **options):
        return {"hidden": HIDDEN, "batch_size": BATCH, "epochs": 1, "precision": self.precision} | options


def _train_runs(bench, names):
    own = {
        "lstm": {},
        "transformer": {"model": "transformer"},
        "sized": {"hidden": round(2.56 * bench.count**0.5), "epoch_steps": 1},
    }
    for name in names:
        with hushed():
            qdgan.train(bench.lines()[:5000], bench.folder / name, **bench.settings(**own[name]))


@dataclass(frozen=True)
class Feature:
    work: Callable[[int], str]
    peer: str = ""
    theirs: Callable | float | None = None  # a side, or a target in seconds
    python: Callable | None = None
    command: Callable | None = None  # gives the arguments
    web: Callable | None = None  # gives the server's arguments, and each request's path and body
    needs: Callable = Bench.file  # made before any clock starts


def flags(**options):
    return [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]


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


def load(bench):
    opened = qdgan.load
    return lambda: opened(bench.run("sized")).generate(1, max_length=20)


def plain_load(bench):
    import plain

    return lambda: plain.texts(*plain.load(bench.run("sized")), 1, 1, 20)


def train(bench, file, steps, **options):
    start, settings = qdgan.train, bench.settings(method="mle", epoch_steps=steps(bench), **options)
    return lambda: start(bench.file(file), bench.new(), **settings)


def plain_train(bench, file, steps, **options):
    """With qdgan's tokens and first weights, and without its checkpoints."""
    import generators
    import plain
    from safetensors.torch import save_model

    def work():
        start = generators.trainer(bench.file(file), bench.new(), **bench.settings(method="mle", **options))
        model = plain.like(start.generator)
        generators.epoch(plain.steps(model, start.job.train, start.job.settings), steps(bench))
        model.nll(start.job.valid)
        save_model(model, bench.new())

    return work


def every_step(bench):
    return -(-bench.count // BATCH)


def few_steps(bench):
    return max(1, bench.count // 1000)


def training(what, peer="plain PyTorch", file="texts", steps=every_step, **options):
    def command(bench):
        settings = bench.settings(method="mle", epoch_steps=steps(bench), **options)
        return ["train", bench.file(file), *flags(out=bench.new(), **settings)]

    given = {"file": file, "steps": steps, **options}
    sides = partial(plain_train, **given), partial(train, **given)
    return Feature(f"train {what}, {{:,}} texts".format, peer, *sides, command, needs=lambda b: b.file(file))


def generate(bench, run, share, **dials):
    return partial(qdgan.load(bench.run(run)).generate, bench.count // share, **dials)


def plain_generate(bench, run, share, **dials):
    """Each text stops after 20 tokens, which is fewer than the mean of qdgan's."""
    import plain

    return partial(plain.texts, *plain.load(bench.run(run)), bench.count // share, PLAIN_ROWS, 20, **dials)


def generating(what, share, peer="plain PyTorch", run="lstm", **dials):
    def requests(bench):
        count = min(bench.count // share, 5000)
        return ["serve", bench.run(run)], [("generate", {"n": count, **dials})] * (
            bench.count // share // count
        )

    given = {"run": run, "share": share, **dials}
    return Feature(
        lambda count: f"generate {count // share:,} texts, {what}",
        peer,
        partial(plain_generate, **given),
        partial(generate, **given),
        lambda bench: ["generate", bench.run(run), "-n", bench.count // share, *flags(**dials)],
        requests if run == "lstm" and not dials else None,
        lambda bench: bench.run(run),
    )


def score(bench, metrics):
    return partial(qdgan.score, bench.lines(), bench.lines("references"), metrics)


def peer_sets(bench):
    return partial(peers.fast_bleu, *([t.split() for t in bench.lines(n)] for n in ("texts", "references")))


def peer_pairs(bench):
    sides = bench.lines(), bench.lines("references")
    return lambda: (peers.sacrebleu(*sides), peers.rouge_score(*sides))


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
        lambda bench: (bench.file(), bench.file("references")),
    )


def sweep(bench):
    return partial(qdgan.sweep, [bench.run()], bench.new(), temperatures=TEMPERATURES, n=bench.count // 10)


def plain_sweep(bench):
    """Samples, BLEU, Self-BLEU and the test NLL at each temperature, and one chart, with no intervals."""
    import plain

    run, count = qdgan.load(bench.run()), bench.count // 10

    def work():
        model, tokenizer = plain.load(run.path)
        references, points = [text.split() for text in run.held_out.test], []
        for temperature in TEMPERATURES:
            texts = plain.texts(model, tokenizer, count, PLAIN_ROWS, 20, temperature=temperature)
            points.append(peers.fast_bleu([text.split() or [""] for text in texts], references))
            model.nll(run.tokenizer.encode(run.held_out.test))
        plain.chart(points, bench.new())

    return work


def measured(bench):
    temperatures = [0.5 + step / (bench.count // 500) for step in range(bench.count // 500)]
    return qdgan.sweep([bench.run()], bench.folder / "measured", temperatures=temperatures, n=50)


def report(bench):
    from qdgan.report import write_report

    return partial(write_report, measured(bench), bench.new())


def plain_report(bench):
    """As many charts as the page has, each a plain line with matplotlib's defaults."""
    import plain

    (curve,), page = measured(bench).curves, bench.folder / "measured" / "report.html"
    points = [(point.position, point.scores["length"].value) for point in curve.points]
    charts = page.read_text(encoding="utf-8").count("<svg")
    return lambda: deque((plain.chart(points, bench.new()) for _ in range(charts)), maxlen=0)


def ratings(bench):
    study = ["rate", bench.file(), "--study", bench.new(), "-n", bench.count // 10]
    return study, [("rating", {"rater": "simulated", "place": 0, "slot": 0, "rating": 3})]


def adversarial(bench, method):
    start, options = qdgan.train, {"epochs": 1, "precision": bench.precision, "init": bench.run()}
    length = {"epoch_steps": few_steps(bench)}
    if method != "cot":
        length = {"rounds": few_steps(bench), "discriminator_start": 0}
    return lambda: start(bench.lines()[:5000], bench.new(), method=method, **options, **length)


def replies(bench, side, **options):
    import replies_speed

    scratch = [bench.new()] if side.endswith("training") else []
    return lambda: Timing(*getattr(replies_speed, side)(posts(bench.count), *scratch, **options))


def posts(count):
    return max(2, count // 625)


def pretrained(what, peer, name):
    sides = partial(replies, side=f"their_{name}", best=False), partial(replies, side=f"our_{name}")
    return Feature(lambda count: f"{what} BART, {posts(count)} posts", peer, *sides)


def fbd(bench):
    return partial(qdgan.score, *(bench.lines(n)[::20] for n in ("texts", "references")), ["fbd"])


def plain_fbd(bench):
    import metrics_fbd

    def work():
        model = metrics_fbd.load()
        sides = (bench.lines(name)[::20] for name in ("texts", "references"))
        return metrics_fbd.plain_distance(*(metrics_fbd.plain_features(*model, side, 32) for side in sides))

    return work


GPT2, SWEEP = "transformers' GPT-2", "plain PyTorch, fast-bleu"
QUICK = {
    "help": Feature("--help".format, "the target", 0.3, command=lambda _: ["--help"]),
    "train-help": Feature("train --help".format, "the target", 0.3, command=lambda _: ["train", "--help"]),
    "read": Feature(lambda count: f"read {10 * count:,} rows of CSV", "csv", plain_read, read, needs=table),
    "tokenize": Feature(
        "learn subwords and encode {:,} texts".format, "tokenizers", plain_tokenize, tokenize
    ),
    "load": Feature(
        "load a run and write one text".format,
        "plain PyTorch",
        plain_load,
        load,
        lambda bench: ["generate", bench.run("sized"), "-n", 1, "--max-length", 20],
        needs=Bench.run,
    ),
    "train": training("an LSTM"),
    "float32": training("an LSTM in float32", precision="float32"),
    "transformer": training("a Transformer", GPT2, model="transformer"),
    "vocabulary": training("on up to 50,000 words", file="words", steps=few_steps, tokenizer="whitespace"),
    "generate": generating("LSTM", 2),
    "top-p": generating("top-p", 10, top_p=0.9),
    "generate-transformer": generating("Transformer", 2, GPT2, "transformer"),
    "score": scoring("BLEU and Self-BLEU", SETS, "fast-bleu", peer_sets),
    "pairs": scoring("corpus BLEU and ROUGE", PAIRS, "sacrebleu, rouge-score", peer_pairs),
    "sweep": Feature(
        lambda count: f"sweep {len(TEMPERATURES)} points of {count // 10:,} samples",
        SWEEP,
        plain_sweep,
        sweep,
        lambda bench: [
            *("sweep", bench.run(), "-n", bench.count // 10),
            *flags(out=bench.new(), temperatures=",".join(map(str, TEMPERATURES))),
        ],
        needs=Bench.run,
    ),
    "report": Feature(
        lambda count: f"report {count // 500} points", "matplotlib", plain_report, report, needs=Bench.run
    ),
    "rate": Feature(lambda count: f"save a rating, {count // 10:,} pages", "the target", 0.1, web=ratings),
}
# These download a model, or have their peer in `adversarial.py`.
SLOW = {
    **{
        method: Feature(
            lambda count, method=method: f"train by {method}, {max(1, count // 1000)} steps",
            python=partial(adversarial, method=method),
            needs=Bench.run,
        )
        for method in ("seqgan", "leakgan", "cot", "gumbel")
    },
    "fbd": Feature(
        lambda count: f"score FBD, {count // 20:,} texts",
        "plain BERT",
        plain_fbd,
        fbd,
        needs=QUICK["score"].needs,
    ),
    "fine-tune": pretrained("fine-tune", "Seq2SeqTrainer", "training"),
    "search": pretrained("beam search by", "transformers' generate", "search"),
}
