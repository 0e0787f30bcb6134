"""The training loop: epochs, validation, stopping and checkpoints."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from tqdm import tqdm

from qdgan import processes
from qdgan.allocator import Heap, reusing_memory
from qdgan.data.batching import Batch
from qdgan.errors import InputError
from qdgan.hardware import pick_device, pick_precision
from qdgan.models import Generator, build
from qdgan.models.weights import weights_of
from qdgan.objectives import OBJECTIVES
from qdgan.progress import progress, say
from qdgan.runs.folder import STATE, WEIGHTS, RunFolder, checksum, kept_entry
from qdgan.training.health import collapse
from qdgan.training.interrupts import deferred_interrupt
from qdgan.training.learner import Figures, Learner, check_finite
from qdgan.training.prepare import Job
from qdgan.training.validation import Validation

SECONDS_BETWEEN_CHECKPOINTS = 30
WEIGHTS_SAVED_QUICKLY = 20_000_000  # a larger generator is saved less often


class Position(BaseModel):
    """How far training has come."""

    log: list[dict[str, Any]] = []  # an entry for each finished epoch
    prepared: bool = False
    step: int = 0
    seconds: float = 0
    figures: Figures = {}  # this epoch's
    start: dict[str, float] = {}  # the validation figures before training, where it may collapse
    lineage: list[int] = []  # decides the batches, with the seed and the epoch


class Trainer:
    def __init__(self, job: Job, folder: RunFolder, start_from: Generator | None = None) -> None:
        self.job, self.folder, self.settings = job, folder, job.settings
        self.device = pick_device(self.settings.device)
        torch.manual_seed(self.settings.seed)
        self.generator = build(job.shape, self.settings.dropout)
        if start_from is not None:
            self.generator.adopt(start_from)
        elif job.oracle is None and job.shape.source is None:
            self.generator.output.writable.zero_()
        self.generator.output.writable[np.unique_values(job.train.ids)] = True
        objective = OBJECTIVES[self.settings.method](self.generator, self.settings, job.train).to(self.device)
        self.generator.precision = pick_precision(self.settings.precision, self.device)
        self.learner = Learner(objective, self.generator.precision)
        self.size = sum(parameter.numel() for parameter in self.generator.parameters())
        self.validation = Validation(job, objective)
        self.steps_an_epoch = len(objective.epoch(np.random.default_rng(0)))
        self.steps = self.steps_an_epoch * self.settings.epochs
        self.at, self.saved_at, self.heap = Position(), time.monotonic(), Heap()
        if start_from is not None and self.settings.init is not None and self.settings.epoch_steps:
            # With that run's seed, short epochs would go through the very texts that it has seen.
            self.at.lineage = [int(checksum(weights_of(start_from)))]
        if processes.count() > 1:
            self._spread()

    def _spread(self) -> None:
        """All processes start from the same weights, and each has its own dropout and samples."""
        processes.follow_first("the first weights", weights_of(self.learner.objective).values())
        if rank := processes.rank():
            torch.manual_seed(int(np.random.default_rng([self.settings.seed, rank]).integers(2**63)))

    @reusing_memory()
    def train(self) -> None:
        say(self._plan())
        self.saved_at = time.monotonic()
        interval = SECONDS_BETWEEN_CHECKPOINTS * max(1, self.size / WEIGHTS_SAVED_QUICKLY)
        if not self.at.prepared:
            self._prepare()
        with (
            progress(self.steps, "Training", "steps", self.at.step) as bar,
            deferred_interrupt() as interrupt,
        ):
            while not self._done():
                for _ in self.epoch():
                    bar.update()
                    own = interrupt.is_set(), time.monotonic() > self.saved_at + interval
                    stop, due = map(any, zip(*processes.exchange("a pause", own), strict=True))
                    if stop or due:
                        self._save()
                    if stop:
                        say(f"Stopped and saved {self.folder.path}. Add --resume to continue.")
                        raise KeyboardInterrupt
                self._close_epoch()
        say(self._outcome())

    def _outcome(self) -> str:
        kept, epochs, why = kept_entry(self.at.log), len(self.at.log), self.at.log[-1].get("collapsed")
        collapsed = f"The generator collapsed in epoch {epochs}: {why}."
        if not kept:
            raise InputError(f"{collapsed} {self.folder.why_no_weights()}")
        saved = f"Saved {self.folder.path}: the weights of epoch {kept['epoch']} of {epochs}"
        took = tqdm.format_interval(self.at.seconds)
        if why:
            return (
                f"{collapsed} A lower --learning-rate may prevent that.\n{saved}, still healthy, in {took}."
            )
        early = f", stopped after {self.settings.patience} with no gain" * (epochs < self.settings.epochs)
        return f"{saved}{early}, in {took}."

    def epoch(self) -> Iterator[None]:
        """What is left of the current epoch, pausing after each step."""
        at, objective = self.at, self.learner.objective
        rng = np.random.default_rng([self.settings.seed, len(at.log), *at.lineage])
        done = at.step - len(at.log) * self.steps_an_epoch
        objective.train()
        for rows in objective.epoch(rng)[done:]:
            own = rows[processes.rank() :: processes.count()]
            with processes.sharded(len(own) / len(rows)):
                batch = Batch.of(self.job.train, own, self.device)
                self.learner.learn(batch, at.step, self.steps, at.figures)
            at.step += 1
            self.heap.tidy()
            yield

    def _prepare(self) -> None:
        """This is saved only when it is whole, so Ctrl-C stops it at once."""
        if self.learner.objective.may_collapse:
            self.at.start = self._validate()
            say(f"Start  {_shown(self.at.start)}")
        self.at.prepared = True
        if updates := self.learner.objective.train().preparation_updates:
            with progress(updates, "Preparing", "updates") as bar, processes.sharded(1 / processes.count()):
                for _ in self.learner.prepare():
                    bar.update()
            self._save()

    def _validate(self) -> dict[str, float]:
        """In the first process alone, so that the figures do not depend on how many there are."""
        figures = self.validation.measure(self.learner.autocast()) if processes.is_first() else None
        return dict(processes.exchange("validation", figures)[0])

    def _close_epoch(self) -> None:
        at, validation = self.at, self.validation
        figures = {name: total / count for name, (total, count) in at.figures.items()}
        figures |= self._validate()
        check_finite(sum(figures.values()))
        best = kept_entry(at.log)
        why = collapse([at.start, *at.log, figures], validation.real_signs) if at.start else None
        kept = why is None and (not best or validation.better(figures, best))
        seconds = at.seconds + time.monotonic() - self.saved_at
        at.log.append({"epoch": len(at.log) + 1, "seconds": round(seconds, 2), **figures, "kept": kept})
        at.log[-1] |= {"collapsed": why} if why else {}
        at.figures = {}
        # The state goes last: a kill before it repeats this epoch, which writes the same files again.
        if processes.is_first():
            if kept:
                self.folder.write_tensors(WEIGHTS, weights_of(self.generator))
            self.folder.write_log(at.log)
        self._save()
        say(f"Epoch {len(at.log)}/{self.settings.epochs}  {_shown(figures)}{'  kept' * kept}")

    def _done(self) -> bool:
        epochs, best = len(self.at.log), kept_entry(self.at.log)
        stale = bool(best) and 0 < self.settings.patience <= epochs - best["epoch"]
        return stale or epochs == self.settings.epochs or any("collapsed" in entry for entry in self.at.log)

    def _save(self) -> None:
        now = time.monotonic()
        self.at.seconds, self.saved_at = self.at.seconds + now - self.saved_at, now
        state = self.learner.state()
        if processes.is_first():
            self.folder.write_tensors(STATE, state, self.at.model_dump_json())
        processes.wait("a saved checkpoint")  # or a launcher may end the first process when another stops

    def restore(self) -> None:
        tensors, notes = self.folder.read_tensors(STATE)
        with self.folder.reading(STATE):
            self.learner.restore(tensors)
            self.at = Position.model_validate_json(notes)
        say(f"Resuming at step {self.at.step:,} of {self.steps:,}.")

    def _plan(self) -> str:
        corpus, settings = self.job.corpus, self.settings
        several = f", in {processes.count()} processes" * (processes.count() > 1)
        return (
            f"{corpus.name}: {len(corpus.train):,} training, {len(corpus.valid):,} validation and "
            f"{len(corpus.test):,} test texts; a vocabulary of {self.job.tokenizer.size:,}.\n"
            f"Training by {settings.method}: {settings.model} of size {settings.hidden}, {self.size:,} "
            f"weights, on {self.device} in {str(self.learner.precision).removeprefix('torch.')}{several}."
        )


def _shown(figures: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.3f}" for name, value in figures.items())
