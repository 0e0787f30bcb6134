"""The units of work. Each needs only the data's folder and a folder of runs, so it can be done anywhere."""

import json
import time
import traceback
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch

import qdgan.training
from qdgan.data.corpus import read_corpus
from qdgan.decoding.options import Decoding
from qdgan.errors import InputError
from qdgan.evaluation.measuring import tokenizer_for, usual_samples
from qdgan.evaluation.replying import Posts
from qdgan.evaluation.yardstick import Yardstick, held_out_columns
from qdgan.experiments.plan import Cell, Stop, Survey, digest, label
from qdgan.experiments.store import Failure, Measured, Measurement, Trained
from qdgan.hardware import enough_memory
from qdgan.metrics import References, Score
from qdgan.objectives import OBJECTIVES
from qdgan.objectives.objective import Objective
from qdgan.progress import hushed
from qdgan.runs import Run
from qdgan.runs.folder import MLE_START, STATE, RunFolder

SHOWN = 3  # samples kept of each point


@dataclass(frozen=True)
class Train:
    cell: Cell
    objective: type[Objective]  # a worker's registry lacks those that a script adds

    @property
    def needs(self) -> str | None:
        return self.cell.init

    def __call__(self, data: Path, runs: Path) -> Trained:
        cell, folder = self.cell, RunFolder(runs / self.cell.run)
        OBJECTIVES.setdefault(cell.settings["method"], self.objective)
        options = cell.options | ({"init": runs / cell.init} if cell.init else {})
        if folder.has(STATE):  # it knows its settings, and the folder may have moved since
            options = {"device": options.get("device", "auto")}
        run = qdgan.training.train(data, folder.path, resume=True, **options)
        log, start = folder.read_log(), RunFolder(folder.path / MLE_START)
        seconds = log[-1]["seconds"] + (start.read_log()[-1]["seconds"] if start.holds_run() else 0)
        device, threads = run.generator.device, torch.get_num_threads()
        hardware = f"{device.type}, {threads} thread{'s' * (threads > 1)}"
        return Trained(
            seconds=seconds,
            hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else hardware,
            settings=run.settings | {"init": cell.init},
            log=log,
        )


@dataclass(frozen=True)
class Measure:
    cell: Cell
    survey: Survey
    real: bool = False  # of real text, for which the cell lends its held-out texts

    @property
    def needs(self) -> str:
        return self.cell.run

    def __call__(self, data: Path, runs: Path) -> Measured:
        start, options = time.monotonic(), self.cell.options
        run = Run(runs / self.cell.run, options.get("device", "auto"), options.get("precision", "auto"))
        with enough_memory():
            points = self._replies(run) if self.survey.kind == "replies" else self._samples(run, data)
        labels = map(label, self.survey.stops)
        return Measured(seconds=time.monotonic() - start, points=dict(zip(labels, points, strict=True)))

    @property
    def seed(self) -> int:
        """Its own for each seed of training, or the interval over seeds would miss the noise of sampling."""
        return self.survey.seed + self.cell.seed

    def _samples(self, run: Run, data: Path) -> list[Measurement]:
        survey, n = self.survey, self.survey.n or usual_samples([run])
        references = _references(tuple(held_out_columns(run, survey.split)[0][: survey.references]))
        decodings = list(map(Decoding.check, survey.stops))
        temperatures = sorted({decoding.temperature for decoding in decodings})
        yardstick = Yardstick(
            run, references, temperatures, survey.metrics, tokenizer_for(run), survey.models, n, survey.split
        )
        if self.real:
            columns = run.prompting.settings.columns
            point = yardstick.real(n, read_corpus(data, columns).train if survey.split == "valid" else None)
            return [self._measurement(point.scores, point.count, [])]
        points = (yardstick.generated(n, decoding, 0, self.seed)[0] for decoding in decodings)
        return [self._measurement(point.scores, point.count, point.samples) for point in points]

    def _replies(self, run: Run) -> list[Measurement]:
        survey = self.survey
        posts = Posts(run, survey.split, survey.n)
        if self.real:
            return [self._measurement(posts.real(survey.metrics, survey.models), len(posts.replies), [])]
        written = (self._written(run, posts, stop) for stop in survey.stops)
        return [self._measurement(posts.scores(w, survey.metrics, survey.models), len(w), w) for w in written]

    def _written(self, run: Run, posts: Posts, stop: Stop) -> list[str]:
        """Replies cost far more than their scores, so they stay with the run for a metric added later."""
        name = f"replies-{self.survey.context}-{digest(stop)}.json"
        if not run.folder.has(name):
            run.folder.write(name, json.dumps(run.generate(prompt=posts.prompts, seed=self.seed, **stop)))
        return list(run.folder.read(name, json.loads))

    def _measurement(self, scores: dict[str, Score], count: int, texts: list[str]) -> Measurement:
        stored = {self.survey.stored_as(metric): scores.get(metric) for metric in self.survey.metrics}
        return Measurement(count=count, scores=stored, samples=texts[:SHOWN])


Task = Train | Measure
Outcome = Trained | Measured | Failure


def attempt(task: Task, data: Path, runs: Path) -> Outcome:
    try:
        with hushed():
            return task(data, runs)
    except InputError as error:
        return Failure(message=str(error))
    except Exception as error:  # a fault in one objective must not cost the other cells their night
        return Failure(message=f"{type(error).__name__}: {error}", traceback=traceback.format_exc())


@lru_cache(maxsize=2)
def _references(texts: tuple[str, ...]) -> References:
    """Kept between tasks, with their n-grams, their features and the model that gave those."""
    return References(texts)
