"""Training, from scratch and from a pretrained model."""

from functools import partial

from timing import Timing

import qdgan
from features.bench import BATCH, GPT2, Bench, Feature, flags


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


def adversarial(bench, method):
    start, options = qdgan.train, {"epochs": 1, "precision": bench.precision, "init": bench.run()}
    length = {"epoch_steps": few_steps(bench), "mediator_start": 0}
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


QUICK = {
    "train": training("an LSTM"),
    "float32": training("an LSTM in float32", precision="float32"),
    "transformer": training("a Transformer", GPT2, model="transformer"),
    "vocabulary": training("on up to 50,000 words", file="words", steps=few_steps, tokenizer="whitespace"),
}
SLOW = {
    **{
        method: Feature(
            lambda count, method=method: f"train by {method}, {max(1, count // 1000)} steps",
            python=partial(adversarial, method=method),
            needs=Bench.run,
        )
        for method in ("seqgan", "leakgan", "cot", "gumbel")
    },
    "fine-tune": pretrained("fine-tune", "Seq2SeqTrainer", "training"),
    "search": pretrained("beam search by", "transformers' generate", "search"),
}
