"""Training and sampling beside plain PyTorch: hidden size 32, batch 64, two threads.

python benchmarks/generators.py [oracle] [coco] [sampling] [pi] [--precision float32] [--device cuda]
"""

import argparse
import sys
from collections import deque
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import plain
import torch
from timing import apart, corpora, report, side_by_side, timed

import qdgan
from qdgan.allocator import reusing_memory
from qdgan.data.corpus import read_corpus
from qdgan.progress import hushed
from qdgan.runs.folder import RunFolder
from qdgan.training.loop import Trainer
from qdgan.training.options import settings_from
from qdgan.training.prepare import prepare

SIZES = {"hidden": 32, "batch_size": 64}


def trainer(data, scratch, **options):
    return Trainer(prepare(read_corpus(data), settings_from(SIZES | options)), RunFolder(scratch))


def steps(trainer):
    for epoch in range(trainer.settings.epochs):
        yield from trainer.epoch()
        trainer.at.log.append({"epoch": epoch + 1})


def epoch(steps, count):
    return timed(lambda: deque(islice(steps, count), maxlen=0)).seconds


def one_side(is_plain, data, scratch, options):
    """The seconds of its quickest epoch, and its final loss. The seed gives both sides the same start."""
    torch.set_num_threads(2)
    if not is_plain:
        epoch(steps(trainer(data, scratch, method="mle", **options)), 3)  # loads or compiles the kernels
    ours = trainer(data, scratch, method="mle", **options)
    job, theirs = ours.job, plain.like(ours.generator)
    stepper = plain.steps(theirs, job.train, job.settings) if is_plain else steps(ours)
    with nullcontext() if is_plain else reusing_memory():  # as in `Trainer.train`
        seconds = min(epoch(stepper, ours.steps_an_epoch) for _ in range(job.settings.epochs))
    if is_plain:
        return seconds, theirs.nll(job.valid)
    return seconds, ours.generator.eval().nll(job.valid).sum() / len(job.valid.ids)


def training(name, data, scratch, target, **options):
    sides = [apart(one_side, is_plain, data, scratch, options) for is_plain in (False, True)]
    seconds, losses = zip(*sides, strict=True)
    met = report(f"An epoch on {name}", "plain", *seconds, target)
    same = abs(losses[0] - losses[1]) <= 0.02
    print(f"  final validation NLL: qdgan {losses[0]:.3f}, plain {losses[1]:.3f}{'' if same else '  MISSED'}")
    return met and same


def sampling(data, scratch, **options):
    """qdgan's time includes turning the tokens into strings."""
    run = qdgan.train(data, scratch / "run", method="mle", epochs=2, **SIZES | options)
    theirs = plain.like(run.generator)
    times = side_by_side(lambda: run.generate(10_000), lambda: theirs.sample(10_000, 64, 20), rounds=2)
    return report("Sampling 10,000 texts of 20 tokens", "plain", *(t.seconds for t in times), 15)


def pi_overhead(data, scratch, **options):
    """A difference this small drowns in noise unless the two alternate step by step."""
    methods = {"method": "pi", "estimator": "batch"}, {"method": "mle"}
    rivals = [trainer(data, scratch, epochs=10, **method, **options) for method in methods]
    pi, mle = map(steps, rivals)
    turns = [(epoch(pi, 1), epoch(mle, 1)) for _ in range(rivals[0].steps)]
    extra = median(a / b for a, b in turns) - 1
    print(f"A π epoch (batch): {extra:+.1%} on MLE's  target +5% {'met' if extra <= 0.05 else 'MISSED'}")
    return extra <= 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=["oracle", "coco", "sampling", "pi"])
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--device", default="cpu")
    arguments, data = parser.parse_args(), corpora()
    torch.set_num_threads(2)
    with TemporaryDirectory() as folder, hushed():
        scratch, options = Path(folder), {"precision": arguments.precision, "device": arguments.device}
        oracle = qdgan.write_oracle(scratch / "oracle", weights=data / "oracle" / "seqgan_oracle.safetensors")
        works = {
            "oracle": lambda: training("the oracle", oracle, scratch, 5, epochs=10, **options),
            "coco": lambda: training(
                "COCO", data / "coco", scratch, 8, epochs=1, tokenizer="whitespace", **options
            ),
            "sampling": lambda: sampling(oracle, scratch, **options),
            "pi": lambda: pi_overhead(oracle, scratch, **options),
        }
        met = [works[name]() for name in arguments.work]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
