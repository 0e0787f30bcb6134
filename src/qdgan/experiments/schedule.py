"""What is left to do, in which order, and seeing it through."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from statistics import fmean
from typing import Any

from tqdm import tqdm

from qdgan.experiments.plan import Cell, Plan, label
from qdgan.experiments.pools import Pool
from qdgan.experiments.store import Failure, Measured, Store
from qdgan.experiments.tasks import Measure, Outcome, Task, Train
from qdgan.objectives import OBJECTIVES
from qdgan.progress import say
from qdgan.runs.folder import WEIGHTS


def tasks_left(plan: Plan, cells: Sequence[Cell], store: Store, costly: bool) -> list[Task]:
    """Seed by seed, with the costly metrics last, so that an experiment cut short still compares all."""
    surveys = [survey for survey in plan.surveys if costly or survey.kind != "costly"]
    by_run, tasks = {cell.run: cell for cell in plan.cells[::-1]}, list[Task]()
    started: set[str] = set()

    def train(cell: Cell) -> None:
        if cell.run not in started and store.trained(cell.run) is None:
            started.add(cell.run)
            if cell.init:
                train(by_run[cell.init])
            tasks.append(Train(cell, OBJECTIVES[cell.settings["method"]]))

    # Systems with the same settings share a run.
    for run in dict.fromkeys(cell.run for cell in sorted(cells, key=lambda cell: cell.seed)):
        train(by_run[run])
        tasks += [Measure(by_run[run], part) for survey in surveys for part in store.missing(run, survey)]
    parts = [part for survey in surveys for part in store.missing(plan.real, survey.for_real_text())]
    real = [Measure(cells[0], part, real=True) for i, part in enumerate(parts) if part not in parts[:i]]
    return sorted([*real, *tasks], key=lambda task: _kind(task) == "costly")


class Schedule:
    def __init__(self, plan: Plan, tasks: Sequence[Task], store: Store, pool: Pool) -> None:
        self.plan, self.store, self.pool = plan, store, pool
        self.waiting, self.total = list(tasks), len(tasks)
        self.running: dict[Future[Any], tuple[Task, float]] = {}
        self.untrained = {task.cell.run for task in tasks if isinstance(task, Train)}
        self.failed: dict[str, Failure] = {}  # by the folder of results
        self.took: dict[tuple[str, ...], list[float]] = defaultdict(list)
        self.trained = {cell.run for cell in plan.cells if store.trained(cell.run)}

    def carry_out(self) -> dict[str, Failure]:
        for task in self.waiting:
            self.store.forget_failure(self._owner(task))
        while self.waiting or self.running:
            if len(self.running) < self.pool.slots and (ready := self._next()):
                self._start(ready)
            elif self.running:
                for future in wait(self.running, return_when=FIRST_COMPLETED).done:
                    task, start = self.running.pop(future)
                    self._finish(task, self.pool.collect(task, future), time.monotonic() - start)
        return self.failed

    def _owner(self, task: Task) -> str:
        return self.plan.real if isinstance(task, Measure) and task.real else task.cell.run

    def _is_here(self, run: str) -> bool:
        return run in self.trained and (self.store.runs / run / WEIGHTS).is_file()

    def _next(self) -> Task | None:
        """The first task that waits for no other."""
        for place, task in enumerate(self.waiting):
            if isinstance(task, Measure) and task.real:  # any run will do
                if lender := next((cell for cell in self.plan.cells if self._is_here(cell.run)), None):
                    task = replace(task, cell=lender)
                elif self.untrained:
                    continue
            if task.needs not in self.untrained:
                del self.waiting[place]
                return task
        return None

    def _start(self, task: Task) -> None:
        if self._owner(task) in self.failed and not self._is_here(task.cell.run):
            return None  # its training failed, as has been said
        if task.needs and not self._is_here(task.needs):
            message = f"It needs the run {task.needs}, which failed."
            if task.needs in self.trained:
                message = (
                    f"{self.store.runs / task.needs} is missing. Copy it here, or delete "
                    f"{self.store.results / task.needs} to train it again, or add --report-only."
                )
            return self._finish(task, Failure(message=message), 0)
        if isinstance(task, Train):
            self.store.write_settings(task.cell)
            say(f"Training {task.cell}.")
        start = time.monotonic()
        self.running[self.pool.submit(task)] = task, start
        return None

    def _finish(self, task: Task, outcome: Outcome, seconds: float) -> None:
        owner = self._owner(task)
        if isinstance(task, Train):
            self.untrained.discard(owner)
        if isinstance(outcome, Measured):
            assert isinstance(task, Measure)
            self.store.write_measured(owner, task.survey, outcome)
        else:
            self.store.write(owner, outcome)
        if isinstance(outcome, Failure):
            self.failed[owner], news = outcome, f"failed. {outcome.message}"
        else:
            self.trained.add(task.cell.run)
            for group in _groups(task):
                self.took[group].append(seconds / _size(task))
            news = f"{_deed(task)} in {tqdm.format_interval(seconds)}.{self._time_left()}"
        who = "real text" if owner == self.plan.real else task.cell
        say(f"[{self.total - len(self.waiting) - len(self.running)}/{self.total}] {who}: {news}")

    def _time_left(self) -> str:
        """From the most alike tasks that are done."""
        now = time.monotonic()
        left = [*((task, now) for task in self.waiting), *self.running.values()]
        seconds, unknown = [], False
        for task, start in left:
            if alike := next(filter(None, (self.took[group] for group in _groups(task))), None):
                seconds.append(max(0, fmean(alike) * _size(task) - (now - start)))
            unknown |= not self.took[_groups(task)[1]]
        if not seconds:
            return ""
        total = tqdm.format_interval(max(*seconds, sum(seconds) / self.pool.slots))
        return f" {'Very roughly' if unknown else 'About'} {total} left."


def _kind(task: Task) -> str:
    return "train" if isinstance(task, Train) else task.survey.kind


def _size(task: Task) -> int:
    return 1 if isinstance(task, Train) else len(task.survey.stops)


def _groups(task: Task) -> list[tuple[str, ...]]:
    """Of the tasks that take about as long, from the narrowest."""
    kind = _kind(task)
    if isinstance(task, Measure):
        return [(kind, "real"), (kind, "real")] if task.real else [(kind, "of", task.cell.system), (kind,)]
    return [(kind, "of", task.cell.system), (kind, "by", task.cell.settings["method"]), (kind,)]


def _deed(task: Task) -> str:
    if isinstance(task, Train):
        return "trained"
    survey = task.survey
    where = label(survey.stops[0]) if len(survey.stops) == 1 else f"{len(survey.stops)} points"
    what = "replies" if survey.kind == "replies" else ", ".join(survey.metrics[:2])
    more = " and more" * (survey.kind != "replies" and len(survey.metrics) > 2)
    return f"measured {what}{more}" + ("" if task.real else f" at {where}")
