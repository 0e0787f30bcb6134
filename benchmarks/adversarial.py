"""A SeqGAN round and a LeakGAN round beside a checkout of williamSYSU/TextGAN-PyTorch, on two threads.

python benchmarks/adversarial.py CHECKOUT [seqgan] [leakgan]

A round, as published, is one generator update and five spells of the discriminator. A spell draws 10,000
samples, and makes three passes over them and as many real texts: 939 updates. The spells are alike, so one is
timed and counted five times. Each side runs in a process of its own.
"""

import argparse
import os
import sys
from collections import deque
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import numpy as np
import torch
from timing import apart, corpora, peak_memory, report, timed

SPELLS, PASSES, TEXTS, BATCH = 5, 3, 10_000, 64
UPDATES = PASSES * -(-2 * TEXTS // BATCH)


def ours(method, data):
    from qdgan.allocator import reusing_memory
    from qdgan.data.batching import Batch
    from qdgan.data.corpus import read_corpus
    from qdgan.runs.folder import RunFolder
    from qdgan.training.loop import Trainer
    from qdgan.training.options import gather, settings_from
    from qdgan.training.prepare import prepare

    # The peer's highway layer has one matrix.
    options = gather(f"paper-{method}", {"highway": "shared", "device": "cpu"})
    trainer = Trainer(prepare(read_corpus(data), settings_from(options)), RunFolder(data))
    learner, objective = trainer.learner, trainer.learner.objective.train()
    batch = Batch.of(trainer.job.train, np.arange(BATCH), trainer.device)

    def seconds(updates):
        return timed(lambda: deque(learner.take(updates), maxlen=0)).seconds

    with reusing_memory():  # as in `Trainer.train`
        seconds(objective.generator_updates(batch)), seconds(objective.discriminator_updates(3))  # warm-up
        return seconds(objective.generator_updates(batch)), seconds(objective.discriminator_updates(UPDATES))


def theirs(method, data, checkout):
    sys.path.insert(0, str(checkout))
    os.chdir(data)  # it writes a log folder where it stands
    config = import_module("config")
    vars(config).update(CUDA=False, device=-1, ADV_g_step=1, rollout_num={"seqgan": 16, "leakgan": 4}[method])
    vars(config).update(batch_size=BATCH, vocab_size=5000, max_seq_len=20, gen_init="normal")
    module = import_module(f"instructor.oracle_data.{method}_instructor")
    # Its own networks, optimizers and updates, without its files, logs and metrics.
    module.BasicInstructor.__init__ = module.BasicInstructor.init_model = lambda *_: None
    peer = getattr(module, {"seqgan": "SeqGANInstructor", "leakgan": "LeakGANInstructor"}[method])(None)
    peer.log, peer.cal_metrics = Mock(), Mock()
    real = torch.from_numpy(np.loadtxt("train.txt", np.int64))

    def spell():
        fakes = peer.gen.sample(*((TEXTS, 4 * BATCH) if method == "seqgan" else (TEXTS, BATCH, peer.dis)))
        loader = module.DisDataIter(real, fakes).loader
        for _ in range(PASSES):
            peer.train_dis_epoch(peer.dis, loader, torch.nn.CrossEntropyLoss(), peer.dis_opt)

    # Its LeakGAN changes weights between two backward passes. Torch allows that only under such hooks.
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, torch.Tensor.detach):
        generator = timed(lambda: peer.adv_train_generator(1)).seconds
    return generator, timed(spell).seconds


def measured(side, *arguments):
    torch.set_num_threads(2)
    generator, spell = side(*arguments)
    return generator, SPELLS * spell, peak_memory()


def race(method, data, checkout):
    *own, memory = apart(measured, ours, method, data)
    *peer, peers_memory = apart(measured, theirs, method, data, checkout)
    met = report(f"A {method} round", "TextGAN-PyTorch", sum(own), sum(peer), 10)
    for share, *seconds in zip(("generator", "discriminator"), own, peer, strict=True):
        report(f"  the {share}'s share", "TextGAN-PyTorch", *seconds)
    verdict = "met" if memory < 4 else "MISSED"
    print(
        f"  peak memory: qdgan {memory:.2f} GB, TextGAN-PyTorch {peers_memory:.2f} GB  target 4 GB {verdict}"
    )
    return met and memory < 4


def main():
    import qdgan

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=lambda path: Path(path).resolve())
    parser.add_argument("methods", nargs="*", default=["seqgan", "leakgan"])
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        data = qdgan.write_oracle(folder, weights=corpora() / "oracle" / "seqgan_oracle.safetensors")
        met = [race(method, data, arguments.checkout) for method in arguments.methods]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
