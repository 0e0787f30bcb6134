"""Tasks on Ray. Folders travel through its object store, so the machines need no shared disk."""

import logging
import math
import os
import socket
from concurrent.futures import Future
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import torch

from qdgan.errors import InputError
from qdgan.experiments.pools import Pool, attempt_quietly, use_threads
from qdgan.experiments.store import Failure
from qdgan.experiments.tasks import Outcome, Task, Train
from qdgan.outputs import replacing
from qdgan.progress import say
from qdgan.runs.folder import DESCRIPTION, STATE

LOCAL = "local"
RETRIES = 3  # of a task whose worker or machine died
SECONDS_TO_CONNECT = 10
RUNS_HELD = 4  # in the object store, for further tasks

Files = dict[str, bytes]


def load_ray(address: str) -> Any:
    if address == LOCAL:
        # Read on import. Despite its name, the first keeps Ray to the loopback address on any system.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ModuleNotFoundError:
        raise InputError('--ray needs the extra "ray". Run: pip install "qdgan[ray]"') from None
    return ray


class Cluster(Pool):
    def __init__(self, data: Path, runs: Path, address: str, jobs: int | None, gpus: bool) -> None:
        """`gpus` is whether any task may use one. A connection that the caller has made is used, and kept."""
        super().__init__(data, runs)
        self.ray = ray = load_ray(address)
        self.ours = not ray.is_initialized()
        if self.ours:
            _connect(ray, address)
        self.on_cpu = ray.remote(max_retries=RETRIES)(_attempt_afar)
        # A process that has used one GPU cannot be given another.
        self.on_gpu = ray.remote(max_retries=RETRIES, max_calls=1)(_attempt_afar)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        self.slots, self.cores, self.gpus = shares(nodes, jobs, gpus)
        say(
            f"Ray: machines {len(nodes)}, cells at once {self.slots}; "
            f"for each, cores {self.cores} and GPUs {self.gpus:g}."
        )
        self.packed_data = ray.put(_pack(data, data.parent))
        self.packed_runs: dict[str, Any] = {}
        self.running: dict[Future[Any], Any] = {}

    def submit(self, task: Task) -> Future[Any]:
        gpus = 0 if task.cell.options.get("device") == "cpu" else self.gpus
        runs = [self._packed(task.needs)] if task.needs else []
        if isinstance(task, Train) and (self.runs / task.cell.run / STATE).is_file():  # begun here
            runs.append(_pack(self.runs / task.cell.run, self.runs))
        remote = (self.on_gpu if gpus else self.on_cpu).options(
            num_cpus=self.cores, num_gpus=gpus, name=str(task.cell)
        )
        reference = remote.remote(task, self.cores, self.data.name, self.packed_data, *runs)
        future: Future[Any] = reference.future()
        self.running[future] = reference
        return future

    def _packed(self, run: str) -> Any:
        packed = self.packed_runs.pop(run, None) or self.ray.put(_pack(self.runs / run, self.runs, STATE))
        self.packed_runs = dict([*self.packed_runs.items(), (run, packed)][-RUNS_HELD:])
        return packed

    def collect(self, task: Task, future: Future[Any]) -> Outcome:
        del self.running[future]
        try:
            answer: tuple[Outcome, Files] = future.result()
        except self.ray.exceptions.RayError as error:
            cause = str(error).strip().split("\n")[-1]
            return Failure(message=f"Ray could not do it: {cause}", traceback=str(error))
        outcome, files = answer
        _unpack(files, self.runs)
        return outcome

    def close(self) -> None:
        for reference in self.running.values():
            self.ray.cancel(reference, force=True)
        if self.ours:
            self.ray.shutdown()


def shares(nodes: list[dict[str, float]], jobs: int | None, use_gpus: bool) -> tuple[int, int, float]:
    """How many tasks run at once, and the cores and the share of a GPU for each."""
    with_gpus = [node for node in nodes if use_gpus and node.get("GPU")]
    if not (nodes := with_gpus or nodes):  # a cluster that grows on demand
        return jobs or 1, 1, 0
    kind = "GPU" if with_gpus else "CPU"
    units = max(1, int(sum(node[kind] for node in nodes)))
    slots = jobs or units
    cores = max(1, min(int(node["CPU"] / math.ceil(slots * node[kind] / units)) for node in nodes))
    # Rounded down, so that the shares of one GPU never add up to more than it.
    return slots, cores, (1000 // math.ceil(slots / units)) / 1000 if with_gpus else 0


def _connect(ray: Any, address: str) -> None:
    own = {"include_dashboard": False, "num_cpus": torch.get_num_threads()} if address == LOCAL else {}
    try:
        # Ray itself would try a wrong address for minutes, in silence.
        if address not in (LOCAL, "auto"):
            place = urlsplit("//" + address.removeprefix("ray://"))
            if not (place.hostname and place.port):
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((place.hostname, place.port), SECONDS_TO_CONNECT).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Ray cannot be reached at {address} ({' '.join(str(error).split()):.300}). "
            "Give the address that `ray start --head` printed."
        ) from None


def _attempt_afar(task: Task, cores: int, name: str, data: Files, *runs: Files) -> tuple[Outcome, Files]:
    use_threads(cores)
    with TemporaryDirectory(prefix="qdgan-") as scratch:
        data_root, runs_root = Path(scratch, "data"), Path(scratch, "runs")
        sent = {path: content for files in runs for path, content in files.items()}
        _unpack(data, data_root)
        _unpack(sent, runs_root)
        outcome = attempt_quietly(task, data_root / name, runs_root)
        # A finished run has no more use for its optimizer's state, which is three times its weights.
        files = {} if isinstance(outcome, Failure) else _pack(runs_root / task.cell.run, runs_root, STATE)
    return outcome, {path: content for path, content in files.items() if sent.get(path) != content}


def _pack(folder: Path, root: Path, without: str = "") -> Files:
    paths = (path.relative_to(root) for path in folder.rglob("*") if path.is_file() and path.name != without)
    return {
        p.as_posix(): (root / p).read_bytes()
        for p in paths
        if not any(s.startswith(".") for s in p.parts[1:])
    }


def _unpack(files: Files, root: Path) -> None:
    # The description goes last, since it says that the run has finished.
    for name in sorted(files, key=lambda name: name.endswith(DESCRIPTION)):
        with replacing(root / name) as partial:
            partial.write_bytes(files[name])
