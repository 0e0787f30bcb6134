"""Every method on SeqGAN's oracle, with default settings, and the controls.

python benchmarks/baselines.py OUT [RUN...]

It resumes. The figures are of the test texts and of 10,000 samples, in nats per token.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import torch
from timing import corpora

import qdgan
from qdgan.models.discriminators import Discriminator
from qdgan.progress import hushed

UNTRAINED = {"discriminator_start": 0, "discriminator_steps": 0}
RUNS = {
    **{f"{m}-{seed}": {"method": m, "seed": seed} for seed in range(2) for m in ("seqgan", "leakgan")},
    "gumbel": {"method": "gumbel"},
    "cot": {"method": "cot"},
    "seqgan-constant": {"method": "seqgan"},
    "seqgan-untrained": {"method": "seqgan", **UNTRAINED},
    "seqgan-quick-discriminator": {
        "method": "seqgan",
        "discriminator_learning_rate": 1e-3,
        "discriminator_steps": 4,
    },
    "leakgan-constant": {"method": "leakgan"},
    "leakgan-untrained": {"method": "leakgan", **UNTRAINED},
    "leakgan-intrinsic-constant": {"method": "leakgan", "intrinsic_weight": 1},
    "gumbel-untrained": {"method": "gumbel", **UNTRAINED},
}


def show(name, run, out, temperatures):
    measured = qdgan.sweep(
        run, out / "report", temperatures=temperatures, metrics=["nll-oracle", "nll-test"], n=10_000
    )
    figures = "  ".join(
        f"T={point.temperature:g}: " + ", ".join(f"{score.value:.2f}" for score in point.scores.values())
        for point in measured.curves[0].points[::-1]
    )
    last = run.folder.read_log()[-1]
    print(f"{name:28}{last['seconds']:5.0f} s  {figures}  {last.get('collapsed', '')}", flush=True)


def main(out, *names):
    out = Path(out)
    data = out / "data"
    if not (data / "train.txt").exists():
        qdgan.write_oracle(data, weights=corpora() / "oracle" / "seqgan_oracle.safetensors")
    print("NLL-oracle and NLL-test at each temperature")
    for name in names or RUNS:
        belief = (
            (lambda _, texts: torch.full([len(texts.mask)], 0.5))
            if "constant" in name
            else Discriminator.belief
        )
        # The GANs of one seed share their MLE start.
        first = out / f"seqgan-{RUNS[name].get('seed', 0)}" / "mle-start"
        start = {} if name in ("cot", first.parent.name) else {"init": first}
        with hushed(), patch.object(Discriminator, "belief", belief):
            run = qdgan.train(data, out / name, resume=True, **RUNS[name] | start)
            if name == first.parent.name:
                show(
                    f"mle-{RUNS[name]['seed']}",
                    qdgan.load(first),
                    out,
                    [1, 0.85, 0.8, 0.75, 0.67, 0.6, 0.5],
                )
            show(name, run, out, [1, 0.67])


if __name__ == "__main__":
    main(*sys.argv[1:])
