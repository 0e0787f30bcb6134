"""ADRAGGAN on the paper's own test posts, at a budget for two cores.

python benchmarks/adraggan.py OUT [SYSTEM...] [--part valid] [--every N] [--sampled]

It resumes. Each system's replies stay in OUT as JSON Lines. The control has as many further likelihood
steps as the GANs have rounds, at their learning rate.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from timing import corpora, timed

import qdgan
from qdgan.data.files import read_columns, read_texts

WINDOW = {"prompt_length": 128, "prompt_end": 32, "max_length": 96, "method": "mle", "epochs": 1}
ROUNDS, RATE = 30, 1e-5
GAN = {"epochs": 1, "rounds": ROUNDS, "learning_rate": RATE, "discriminator_start": 160}
RUNS = {
    "t5": WINDOW | {"model": "google-t5/t5-small", "epoch_steps": 250},
    "bart": WINDOW | {"model": "facebook/bart-base", "epoch_steps": 400},
    "control": {"method": "mle", "epochs": 1, "epoch_steps": ROUNDS, "learning_rate": RATE},
    "orange": GAN | {"config": "orange"},
    "grape": GAN | {"config": "grape"},
}
SAMPLED = {"temperature": 0.7, "min_length": 40, "seed": 0}
# Written for this benchmark, without a look at the test replies.
FIXED = (
    "NTA. You did nothing wrong, and it is not your job to fix this for them. I think you need to sit down "
    "and talk to her about how you feel, because if she can't respect that, it is her problem and not yours. "
    "You have every right to be upset."
)
PAIRED = ["corpus-bleu", "rouge-1", "wmd", "verdict-f1", "self-bleu-4", "length"]


def table(data, part):
    return read_columns(data / f"{part}.jsonl", ["prompt", "reply", "verdict"])


def nearest(data, prompts):
    """The reply to the most similar training post."""
    posts, replies, _ = table(data, "train")
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    known = vectors.fit_transform(posts)
    return [replies[row] for row in (vectors.transform(prompts) @ known.T).toarray().argmax(1)]


def trained(name, out):
    start = {} if "model" in RUNS[name] else {"init": trained("bart", out).path}
    return qdgan.train(out / "data", out / name, resume=True, **RUNS[name] | start)


def written(name, arguments, prompts):
    run, dials = trained(name, arguments.out), SAMPLED if arguments.sampled else {}
    file = arguments.out / f"{name}-{arguments.part}-{len(prompts)}-{'sampled' if dials else 'beams'}.jsonl"
    if not file.exists():
        seconds, texts = timed(lambda: run.generate(prompt=prompts, **dials))
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        print(f"{name} replied in {seconds:.0f} s")
    last = run.folder.read_log()[-1]
    print(f"{name} trained in {last['seconds']:.0f} s, to a validation NLL of {last['valid-nll']:.3f}")
    return read_texts(file, keep_empty=True)


def figures(texts, references, judged_by):
    scores = qdgan.score(texts, references, PAIRED) | qdgan.score(texts, judged_by, ["verdict-agreement"])
    shuffled = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))]
    scores["margin"] = qdgan.compare(shuffled, texts, references, ["rouge-1"])["rouge-1"].difference
    return "\n".join(f"  {name:18}{s.value:.4f} ({s.low:.4f} to {s.high:.4f})" for name, s in scores.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("systems", nargs="*", default=["real", "fixed", "nearest", *RUNS])
    parser.add_argument("--part", default="test", choices=["valid", "test"])
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--sampled", action="store_true")
    arguments, source = parser.parse_args(), corpora() / "aita"
    data = arguments.out / "data"
    if not (data / "recipe.toml").exists():
        held_out = {part: source / f"paper_{part}.csv" for part in ("valid", "test")}
        print(qdgan.prepare_aita(source / "train_raw.csv", data, **held_out))
    prompts, replies, verdicts = (column[:: arguments.every] for column in table(data, arguments.part))
    references, judged_by = qdgan.References(replies, verdicts), qdgan.References(table(data, "train")[1])
    trivial = {
        "real": lambda: replies,
        "fixed": lambda: [FIXED] * len(prompts),
        "nearest": lambda: nearest(data, prompts),
    }
    for name in arguments.systems:
        texts = trivial[name]() if name in trivial else written(name, arguments, prompts)
        print(f"{name}\n{figures(texts, references, judged_by)}", flush=True)


if __name__ == "__main__":
    main()
