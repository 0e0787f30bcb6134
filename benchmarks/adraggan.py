"""ADRAGGAN on the paper's own test posts, at a budget for one GPU.

python benchmarks/adraggan.py OUT [SYSTEM...]

It resumes. A system's training log, validation figures and test replies stay in OUT/SYSTEM.json, so that
systems can be trained side by side and scored elsewhere.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from timing import corpora

import qdgan
from qdgan.data.files import read_columns

FINE_TUNING = {"method": "mle", "max_length": 128, "batch_size": 32, "epochs": 3}
VARIANTS = ["orange", "grape", "banana", "pineapple", "mango", "pear", "honeydew", "blueberry"]
RUNS = {
    "t5": FINE_TUNING | {"model": "google-t5/t5-small"},
    "bart": FINE_TUNING | {"model": "facebook/bart-base"},
    # As many further likelihood steps as the GANs have rounds, at their learning rate.
    "control": {"method": "mle", "batch_size": 32, "epochs": 4, "epoch_steps": 25, "learning_rate": 5e-6},
    **{name: {"config": name, "batch_size": 32} for name in VARIANTS},
    **{f"grape-{w}": {"config": "grape", "batch_size": 32, "likelihood_weight": w} for w in (0, 0.1)},
}
# Each system tries these on the validation posts. Real replies average about 60 tokens.
DIALS = [
    {"temperature": temperature, "repetition_penalty": penalty, "min_length": 50}
    for temperature in (0.5, 0.6, 0.7, 0.8)
    for penalty in (1.0, 1.2)
]
# Written for this benchmark, without a look at the test replies.
FIXED = (
    "NTA. You did nothing wrong, and it is not your job to fix this for them. I think you need to sit down "
    "and talk to her about how you feel, because if she can't respect that, it is her problem and not yours. "
    "You have every right to be upset."
)


class Posts:
    def __init__(self, data, part):
        columns = read_columns(data / f"{part}.jsonl", ["prompt", "reply", "verdict"])
        self.prompts, self.replies, verdicts = columns
        self.references = qdgan.References(self.replies, verdicts)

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


def tuned(run, valid):
    """The figures at each of the dials, best first: by the target that is met least well."""
    most_alike, tried = valid.scores(valid.replies)["self-bleu-4"].value + 0.2, []
    for dials in DIALS:
        scores = valid.scores(run.generate(prompt=valid.prompts, seed=0, **dials))
        own = {name: score.value for name, score in scores.items()}
        shares = own["corpus-bleu"] / 0.0105, own["rouge-1"] / 0.1852, own["margin"] / 0.02
        tried.append({"dials": dials, "worst": min(*shares, most_alike / own["self-bleu-4"]), **own})
    return sorted(tried, key=lambda figures: -figures["worst"])


def written(name, out, valid, test):
    file = out / f"{name}.json"
    if not file.exists():
        run = trained(name, out)
        tried = tuned(run, valid)
        replies = {
            "sampled": run.generate(prompt=test.prompts, seed=0, **tried[0]["dials"]),
            "beams": run.generate(prompt=test.prompts),
        }
        file.write_text(json.dumps({"log": run.folder.read_log(), "valid": tried, "replies": replies}))
    record = json.loads(file.read_text())
    print(f"{name}\n  last epoch: {record['log'][-1]}\n  on validation: {record['valid'][0]}", flush=True)
    return record["replies"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("systems", nargs="*", default=["real", "fixed", "nearest", *RUNS])
    parser.add_argument("--no-scores", action="store_true", help="only train and write")
    arguments, source = parser.parse_args(), corpora() / "aita"
    data = arguments.out / "data"
    if not (data / "recipe.toml").exists():
        held_out = {part: source / f"paper_{part}.csv" for part in ("valid", "test")}
        print(qdgan.prepare_aita(source / "train_raw.csv", data, **held_out))
    train, valid, test = (Posts(data, part) for part in ("train", "valid", "test"))
    trivial = {
        "real": lambda: test.replies,
        "fixed": lambda: [FIXED] * len(test.prompts),
        "nearest": lambda: nearest(train, test.prompts),
    }
    for name in arguments.systems:
        replies = {"": trivial[name]()} if name in trivial else written(name, arguments.out, valid, test)
        for manner, texts in {} if arguments.no_scores else replies.items():
            scores = test.scores(texts, "wmd", "verdict-f1")
            scores |= qdgan.score(texts, train.references, ["verdict-agreement"])
            print(name, manner)
            for metric, score in scores.items():
                print(f"  {metric:18}{score.value:.4f} ({score.low:.4f} to {score.high:.4f})", flush=True)


if __name__ == "__main__":
    main()
