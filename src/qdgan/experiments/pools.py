"""Where tasks are done: in this process, or in several on this machine."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from qdgan.experiments.store import Failure
from qdgan.experiments.tasks import Outcome, Task, attempt
from qdgan.progress import hushed


class Pool:
    """One task at a time, in this process."""

    slots = 1  # tasks at once

    def __init__(self, data: Path, runs: Path) -> None:
        self.data, self.runs = data, runs

    def submit(self, task: Task) -> Future[Any]:
        future = Future[Outcome]()
        future.set_result(attempt(task, self.data, self.runs))
        return future

    def collect(self, task: Task, future: Future[Any]) -> Outcome:
        outcome: Outcome = future.result()
        return outcome

    def close(self) -> None:
        """Stop whatever is still under way."""


class Processes(Pool):
    """An executor for each process, since one that dies takes all the tasks of its executor along."""

    def __init__(self, data: Path, runs: Path, jobs: int) -> None:
        super().__init__(data, runs)
        self.slots, self.threads = jobs, max(1, torch.get_num_threads() // jobs)
        self.idle: list[ProcessPoolExecutor] = []
        self.busy: dict[Future[Any], ProcessPoolExecutor] = {}

    def submit(self, task: Task) -> Future[Any]:
        spawn = multiprocessing.get_context("spawn")  # a fork would inherit torch's threads and CUDA
        executor = self.idle.pop() if self.idle else ProcessPoolExecutor(1, spawn, _enter, (self.threads,))
        try:
            future = executor.submit(attempt_quietly, task, self.data, self.runs)
        except BrokenExecutor:  # it died while it was idle
            return self.submit(task)
        self.busy[future] = executor
        return future

    def collect(self, task: Task, future: Future[Any]) -> Outcome:
        executor = self.busy.pop(future)
        try:
            outcome = super().collect(task, future)
        except BrokenExecutor:
            return Failure(message="Its process died, perhaps for lack of memory. Try fewer --jobs.")
        self.idle.append(executor)
        return outcome

    def close(self) -> None:
        for executor in self.busy.values():
            executor.terminate_workers()
        for executor in self.idle:
            executor.shutdown()


def attempt_quietly(task: Task, data: Path, runs: Path) -> Outcome:
    """The progress bars of several tasks would overwrite each other."""
    with hushed(bars=True):
        return attempt(task, data, runs)


def use_threads(count: int) -> None:
    # The variables are for the libraries that have not started their threads yet.
    os.environ.update(
        dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], str(count))
    )
    threadpool_limits(count)
    torch.set_num_threads(count)


def _enter(threads: int) -> None:
    def end_with_parent() -> None:
        """Or a killed experiment would leave its runs training, and locked."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    use_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=end_with_parent, daemon=True).start()
