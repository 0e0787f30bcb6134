"""ADRAGGAN on the paper's own test posts, at a budget for two cores.

python benchmarks/adraggan.py OUT [SYSTEM...] [--valid] [--beams]

It resumes. The runs and their replies stay in OUT.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from timing import corpora

import qdgan
from qdgan.data.files import read_columns

FINE_TUNING = {"method": "mle", "prompt_length": 128, "prompt_end": 32, "max_length": 96, "epochs": 1}
ROUNDS, RATE = 20, 1e-5
GAN = {"epochs": 1, "rounds": ROUNDS, "learning_rate": RATE, "discriminator_start": 120}
RUNS = {
    "t5": FINE_TUNING | {"model": "google-t5/t5-small", "epoch_steps": 300},
    "bart": FINE_TUNING | {"model": "facebook/bart-base", "epoch_steps": 400},
    # As many further likelihood steps as the GANs have rounds, at their learning rate.
    "control": {"method": "mle", "epochs": 1, "epoch_steps": ROUNDS, "learning_rate": RATE, "seed": 1},
    "orange": GAN | {"config": "orange"},
    "grape": GAN | {"config": "grape"},
}
# T5 and BART try these on the validation posts. BART's choice holds for the runs that start from it.
DIALS = [{"temperature": temperature, "min_length": 50} for temperature in (0.5, 0.6, 0.7, 0.8)]
# The system "bonus" is BART with the best of these.
BONUS_DIALS = [
    {"temperature": temperature, "min_length": length, "prompt_bonus": bonus}
    for temperature, length, bonuses in ((0.5, 66, (1.5, 2)), (0.5, 50, (2.5, 3.0)), (0.3, 50, (2.5, 3.0)))
    for bonus in bonuses
]
VALID_STRIDE = 3
# Written for this benchmark, without a look at the test replies.
FIXED = (
    "NTA. You did nothing wrong, and it is not your job to fix this for them. I think you need to sit down "
    "and talk to her about how you feel, because if she can't respect that, it is her problem and not yours. "
    "You have every right to be upset."
)


class Posts:
    def __init__(self, data, part, stride=1):
        columns = read_columns(data / f"{part}.jsonl", ["prompt", "reply", "verdict"])
        self.prompts, self.replies, verdicts = (column[::stride] for column in columns)
        self.part, self.references = part, qdgan.References(self.replies, verdicts)

    def scores(self, texts, *further):
        names = ["corpus-bleu", "rouge-1", "self-bleu-4", "length", *further]
        shuffled = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))]
        margin = qdgan.compare(shuffled, texts, self.references, ["rouge-1"])["rouge-1"].difference
        return qdgan.score(texts, self.references, names) | {"margin": margin}


def nearest(train, prompts):
    """The reply to the most similar training post."""
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    known = vectors.fit_transform(train.prompts)
    return [train.replies[row] for row in (vectors.transform(prompts) @ known.T).toarray().argmax(1)]


def trained(name, out):
    start = {} if "model" in RUNS[name] else {"init": out / "bart"}
    if start and not (out / "bart" / "weights.safetensors").exists():
        trained("bart", out)
    return qdgan.train(out / "data", out / name, resume=True, **RUNS[name] | start)


def replies(name, out, posts, **dials):
    file = out / "-".join(
        [name, posts.part, *(f"{key}={value}" for key, value in dials.items()), "replies.json"]
    )
    if not file.exists():
        file.write_text(json.dumps(trained(name, out).generate(prompt=posts.prompts, seed=0, **dials)))
    return json.loads(file.read_text())


def tuned(name, out, valid, choices):
    """The dials that meet the most targets, and then come nearest to the rest."""
    most_alike = valid.scores(valid.replies)["self-bleu-4"].value + 0.2

    def merit(dials):
        own = {key: score.value for key, score in valid.scores(replies(name, out, valid, **dials)).items()}
        print(name, "on validation", dials, {key: round(value, 4) for key, value in own.items()}, flush=True)
        shares = own["corpus-bleu"] / 0.0105, own["rouge-1"] / 0.1852, own["margin"] / 0.02
        shares += (most_alike / own["self-bleu-4"],)
        return sum(share >= 1 for share in shares), min(shares)

    return max(choices, key=merit)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("systems", nargs="*", default=["real", "fixed", "nearest", *RUNS, "bonus"])
    parser.add_argument("--valid", action="store_true", help="score the validation posts")
    parser.add_argument("--beams", action="store_true", help="beam search, in place of tuned sampling")
    arguments, source = parser.parse_args(), corpora() / "aita"
    data = arguments.out / "data"
    if not (data / "recipe.toml").exists():
        held_out = {part: source / f"paper_{part}.csv" for part in ("valid", "test")}
        print(qdgan.prepare_aita(source / "train_raw.csv", data, **held_out))
    out, train, valid = arguments.out, Posts(data, "train"), Posts(data, "valid", VALID_STRIDE)
    posts = valid if arguments.valid else Posts(data, "test")
    trivial = {
        "real": lambda: posts.replies,
        "fixed": lambda: [FIXED] * len(posts.prompts),
        "nearest": lambda: nearest(train, posts.prompts),
    }
    for name in arguments.systems:
        if name in trivial:
            texts = trivial[name]()
        else:
            run, choices = ("bart", BONUS_DIALS) if name == "bonus" else (name, DIALS)
            print(name, trained(run, out).folder.read_log()[-1], flush=True)
            dials = {} if arguments.beams else tuned("t5" if name == "t5" else "bart", out, valid, choices)
            texts = replies(run, out, posts, **dials)
        scores = posts.scores(texts, "wmd", "verdict-f1")
        scores |= qdgan.score(texts, train.references, ["verdict-agreement"])
        print(name)
        for metric, score in scores.items():
            print(f"  {metric:18}{score.value:.4f} ({score.low:.4f} to {score.high:.4f})", flush=True)


if __name__ == "__main__":
    main()
