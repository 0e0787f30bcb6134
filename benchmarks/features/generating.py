"""Loading a run, generating from it, and exporting it."""

from functools import partial
from importlib import import_module

from timing import apart

import qdgan
from features.bench import GPT2, PLAIN_ROWS, Bench, Feature, flags
from qdgan.progress import hushed

T5 = "google-t5/t5-small"


def load(bench):
    opened = qdgan.load
    return lambda: opened(bench.run("sized")).generate(1, max_length=20)


def plain_load(bench):
    import plain

    return lambda: plain.texts(*plain.load(bench.run("sized")), 1, 1, 20)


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


def tuned(bench):
    if not (bench.folder / "t5").exists():
        apart(_tune, bench)
    return bench.folder / "t5"


def _tune(bench):
    with hushed():
        run = qdgan.train(
            bench.lines()[:20], bench.folder / "t5", model=T5, method="mle", epochs=1, epoch_steps=1
        )
        run.export()


def export(bench):
    import_module("transformers.modeling_utils")  # on both sides, before the clock starts
    opened = qdgan.load
    return lambda: opened(tuned(bench)).export(bench.new())


def plain_export(bench):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    import_module("transformers.modeling_utils")

    def work():
        for kind in (AutoModelForSeq2SeqLM, AutoTokenizer):
            kind.from_pretrained(tuned(bench) / "export").save_pretrained(bench.new())

    return work


QUICK = {
    "load": Feature(
        "load a run and write one text".format,
        "plain PyTorch",
        plain_load,
        load,
        lambda bench: ["generate", bench.run("sized"), "-n", 1, "--max-length", 20],
        needs=Bench.run,
    ),
    "generate": generating("LSTM", 2),
    "top-p": generating("top-p", 10, top_p=0.9),
    "generate-transformer": generating("Transformer", 2, GPT2, "transformer"),
}
SLOW = {
    "export": Feature(
        "export T5-small".format,
        "transformers",
        plain_export,
        export,
        lambda bench: ["export", tuned(bench), "--out", bench.new()],
        needs=tuned,
    ),
}
