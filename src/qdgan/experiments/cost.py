"""`--dry-run`: the cells, and a rough cost from their arithmetic and this processor's speed at it."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import mul
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch

from qdgan.config import Settings
from qdgan.data.corpus import Corpus, read_corpus
from qdgan.data.tokenizers import Tokenizer
from qdgan.errors import InputError
from qdgan.evaluation.measuring import PRETRAINED_SAMPLES, USUAL_SAMPLES
from qdgan.experiments.datasets import Dataset
from qdgan.experiments.plan import Cell, Plan, Survey
from qdgan.experiments.spec import told
from qdgan.experiments.tasks import Task, Train
from qdgan.metrics.catalog import METRICS
from qdgan.progress import hushed
from qdgan.report.tables import Entry, Sheet
from qdgan.runs.requests import SAMPLING
from qdgan.training import defaults, validation
from qdgan.training.options import WINDOW, settings_from
from qdgan.training.origin import FROM_INIT
from qdgan.training.prepare import PRETRAINED_VALIDATION, prepare

LEARN, READ, WRITE = 6, 2, 4  # operations for each weight and token; writing goes a small step at a time
STEP = 3e8  # what an update costs besides, in as many operations
SCORER = 85e6  # weights of a metric's model, such as BERT
TOKENS_A_WORD = 1.3  # for a pretrained tokenizer


@dataclass(frozen=True)
class Size:
    """What the cost of a run follows from."""

    settings: Settings  # with every choice made
    weights: float  # that each token passes
    length: float  # of a text, in tokens
    prompt: float


def estimate(plan: Plan, cells: Sequence[Cell], tasks: Sequence[Task], dataset: Dataset) -> str:
    with TemporaryDirectory() as scratch:
        sizes = Sizes(plan, read_corpus(dataset.prepare(Path(scratch)), dataset.columns), dataset.recipe)
        speed, seconds = _speed(), defaultdict[tuple[str, bool], float](float)
        for task in tasks:
            size = sizes.of(task.cell)
            if isinstance(task, Train):
                seconds[task.cell.run, True] += _training(size, sizes.corpus) / speed if size else math.nan
            elif not task.real:
                work = _measuring(size, sizes.corpus, task.survey) if size else math.nan
                seconds[task.cell.run, False] += work / speed
    runs, rows = {run for run, _ in seconds}, []
    for cell in plan.cells:
        if cell in cells or cell.run in runs:
            times = (seconds.get((cell.run, training)) for training in (True, False))
            shown = ("done" if own is None else _duration(own) for own in times)
            rows.append(list(map(Entry, (cell.system, str(cell.seed), *shown, cell.run))))
    sheet = Sheet(
        f"{plan.title}: {len(rows):,} cells", ["system", "seed", "training", "measuring", "run"], rows
    )
    if not tasks:
        return f"{sheet}\n\nEverything is done."
    known, threads = [own for own in seconds.values() if math.isfinite(own)], torch.get_num_threads()
    besides = ", besides the unknown" * (len(known) < len(seconds))
    return (
        f"{sheet}\n\nAbout {_duration(sum(known))} in all{besides}, "
        f"on this processor with {threads} thread{'s' * (threads > 1)}. That is a count of operations, which "
        "can be off threefold, and ignores GPUs and early stopping."
    )


class Sizes:
    def __init__(self, plan: Plan, corpus: Corpus, recipe: dict[str, object]) -> None:
        self.by_run, self.corpus, self.recipe = {cell.run: cell for cell in plan.cells}, corpus, recipe
        self.known: dict[str, Size | None] = {}
        self.tokenizers: dict[tuple[str, int], Tokenizer] = {}

    def of(self, cell: Cell) -> Size | None:
        """None where a model's configuration cannot be had."""
        if cell.system not in self.known:
            options = cell.options if "text_column" in cell.options else self.recipe | cell.options
            if cell.init and (start := self.of(self.by_run[cell.init])):
                inherited = [*FROM_INIT, *(WINDOW if start.settings.pretrained else ())]
                options = start.settings.model_dump(include=set(inherited), exclude_none=True) | options
            settings = settings_from(options | {"device": "cpu", "init": cell.init})
            if cell.init and not start:
                self.known[cell.system] = None
            else:
                with told(cell.system), hushed():
                    size = self._pretrained(settings) if settings.pretrained else self._from_scratch(settings)
                self.known[cell.system] = size
        return self.known[cell.system]

    def _from_scratch(self, settings: Settings) -> Size:
        key = settings.tokenizer, defaults.vocabulary(settings).vocabulary
        job = prepare(self.corpus, settings, self.tokenizers.get(key))
        self.tokenizers[key], shape = job.tokenizer, job.shape
        inner = (12 if shape.model == "transformer" else 8) * shape.hidden * shape.layers
        output = shape.vocabulary * (shape.leak.goal_size if shape.leak else 1)
        return Size(job.settings, shape.hidden * (inner + output), job.train.mean_length, 0)

    def _pretrained(self, settings: Settings) -> Size | None:
        """Without its weights and tokenizer, which would be a large download."""
        if (config := _config(settings.model)) is None:
            return None
        hidden, corpus = config.hidden_size, self.corpus
        length, prompt = (
            fmean(min(limit or math.inf, TOKENS_A_WORD * len(text.split())) for text in texts or [""])
            for texts, limit in (
                (corpus.train, settings.max_length),
                (corpus.prompts.get("train"), settings.prompt_length),
            )
        )
        mle = settings.for_mle().fill(batch_size=8 if length + prompt > 100 else 16, learning_rate=1.0)
        batches = math.ceil(len(corpus.train) / mle.batch_size)
        mle = mle.fill(
            epochs=min(20, math.ceil(defaults.FINE_TUNING_STEPS / min(batches, mle.epoch_steps or batches)))
        )
        weights = hidden * (
            14 * hidden * config.num_hidden_layers + config.vocab_size * length / (length + prompt)
        )
        return Size(settings.complete(mle, batches, length), weights, length, prompt)


@cache
def _config(model: str) -> Any:
    from qdgan.hub import load_config  # `transformers` takes seconds to load

    try:
        return load_config(model, "--set model=FOLDER")
    except InputError:
        return None


def _training(size: Size, corpus: Corpus) -> float:
    """Methods are told apart by the settings that they have, so one without any of these counts as MLE."""
    own, text = size.settings.model_dump(), size.weights * (size.length + size.prompt)
    batch, pretrained = own["batch_size"], size.settings.pretrained
    steps = min(math.ceil(len(corpus.train) / batch), own["epoch_steps"] or math.inf)
    update = LEARN * batch * text + STEP
    check = READ * text * min(len(corpus.valid), PRETRAINED_VALIDATION if pretrained else math.inf)
    sampled = WRITE * text * (validation.PRETRAINED_SAMPLES if pretrained else validation.SAMPLES)
    if "rounds" not in own:
        further = 2 + 2 * own["mediator_scale"] if "mediator_scale" in own else 1
        return float(
            own["epochs"] * (steps * update * further + check + sampled * (own["keep"] != "objective"))
        )
    length = min(size.length, own["judged_length"] or math.inf)
    sample = size.weights * (WRITE * length + READ * size.prompt)
    judge = length * own["discriminator_size"] * sum(map(mul, own["widths"], own["filters"], strict=True))
    judge += 2 * sum(own["filters"]) ** 2
    lesson = batch * (LEARN * judge + sample / 2 / own["reuse"]) + STEP  # an update of the discriminator
    rollouts = own.get("rollouts", 0) * length / own.get("block", 1) * (sample / 2 + READ * judge)
    a_round = 2 * update + batch * (sample + rollouts) + own["discriminator_steps"] * lesson
    start = 0 if own["init"] else own["pretrain_epochs"] * (steps * update + check)
    start += own["discriminator_start"] * lesson + check + sampled
    return float(start + own["epochs"] * (own["rounds"] * a_round + check + sampled))


def _measuring(size: Size, corpus: Corpus, survey: Survey) -> float:
    if survey.kind == "replies":
        count = min(survey.n or math.inf, len(getattr(corpus, survey.split)))
        drafts = sum(
            1 if stop.keys() & SAMPLING else stop.get("beams", size.settings.beams) for stop in survey.stops
        )
    else:
        count = survey.n or min(
            len(corpus.valid), PRETRAINED_SAMPLES if size.settings.pretrained else USUAL_SAMPLES
        )
        drafts = sum(stop.get("beams", 1) / stop.get("accept", 1) for stop in survey.stops)
    scorers = sum(name in METRICS and METRICS[name].model != "" and name != "wmd" for name in survey.metrics)
    scoring = READ * (SCORER * scorers + size.weights) * size.length + READ * size.weights * size.prompt
    return float(count * (drafts * WRITE * size.weights * size.length + len(survey.stops) * scoring))


def _speed() -> float:
    """Operations a second in a large product, at best."""
    matrix, times = torch.ones(768, 768), []
    for _ in range(8):
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - start)
    return 2 * 768**3 / min(times)


def _duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return "unknown"
    amount, unit = (
        (seconds, "s") if seconds < 60 else (seconds / 60, "min") if seconds < 3600 else (seconds / 3600, "h")
    )
    return f"{amount:.{int(unit == 'h')}f} {unit}" if seconds >= 1 else "under 1 s"
