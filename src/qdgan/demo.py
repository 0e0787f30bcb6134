"""The whole product in small: MLE and two values of π, on sentences and on an oracle."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qdgan.data.corpus import Source
from qdgan.data.grammar import sentences
from qdgan.evaluation.advice import recommend
from qdgan.outputs import write_lines
from qdgan.progress import hushed, say
from qdgan.report.sweep import sweep
from qdgan.runs import Run
from qdgan.synthetic import write_oracle
from qdgan.training import train

METHODS: dict[str, dict[str, Any]] = {"mle": {"method": "mle"}, "pi-0.5": {"pi": 0.5}, "pi-0.9": {"pi": 0.9}}
SENTENCES, ORACLE_TEXTS = 10_000, 4000


def demonstrate(out: Path) -> Iterator[str]:
    """The lines to show. A second call picks up the runs that the first one left."""
    data = out / "sentences.txt"
    if not data.exists():
        write_lines(data, sentences(SENTENCES, seed=0))
    yield "Sentences from a small grammar. The higher π is, the more a generator sticks to what is likely."
    runs = []
    for run in _train_each(data, out / "runs", hidden=64, epochs=8):
        runs.append(run)
        yield f"\n{run.name}:"
        yield from (f"  {text}" for text in run.generate(5, seed=len(runs)))
    yield f"\n{recommend(sweep(runs, out))}\n"

    yield "Numbers from an oracle, a random LSTM: here the true quality of each sample is known."
    data = out / "oracle" / "data"
    if not (data / "train.txt").exists():
        write_oracle(data, vocabulary=1000, texts=ORACLE_TEXTS)
    runs = list(_train_each(data, out / "oracle" / "runs", epochs=15))
    yield f"\n{recommend(sweep(runs, out / 'oracle'))}\n"
    yield f"Open {out / 'report.html'} for the sentences and {out / 'oracle' / 'report.html'} for the oracle."


def _train_each(data: Source, out: Path, **options: Any) -> Iterator[Run]:
    for name, method in METHODS.items():
        say(f"Training {out / name} ...")
        with hushed():
            run = train(data, out / name, resume=True, **method, **options)
        yield run
