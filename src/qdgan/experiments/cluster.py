"""Tasks on Ray. Folders travel through its object store, so the machines need no shared disk."""

import logging
import math
from concurrent.futures import Future
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qdgan.errors import InputError
from qdgan.experiments.pools import Pool, attempt_quietly, use_threads
from qdgan.experiments.store import Failure, Trained
from qdgan.experiments.tasks import Outcome, Task, Train
from qdgan.outputs import replacing
from qdgan.progress import say
from qdgan.runs.folder import DESCRIPTION, STATE

try:
    import ray
except ModuleNotFoundError:
    raise InputError('--ray needs Ray. Install it with: pip install "qdgan[ray]"') from None

RETRIES = 3  # of a task whose worker or machine died
RUNS_HELD = 4  # in the object store, for further tasks

Files = dict[str, bytes]


class Cluster(Pool):
    def __init__(self, data: Path, runs: Path, address: bool | str, jobs: int | None, gpus: bool) -> None:
        """`gpus` is whether any task may use one."""
        super().__init__(data, runs)
        self.ours = not ray.is_initialized()
        if self.ours:
            _connect("local" if address is True else str(address))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        self.slots, self.cores, self.gpus = shares(nodes, jobs, gpus)
        gpu = f" and {self.gpus:g} of a GPU" * (self.gpus > 0)
        say(
            f"Ray has {len(nodes)} machines. {self.slots} cells run at once, each on {self.cores} cores{gpu}."
        )
        self.packed_data = ray.put(_pack(data, data.parent))
        self.packed_runs: dict[str, Any] = {}
        self.running: dict[Future[Any], Any] = {}

    def submit(self, task: Task) -> Future[Any]:
        gpus = 0 if task.cell.options.get("device") == "cpu" else self.gpus
        runs = [self._packed(task.needs)] if task.needs else []
        if isinstance(task, Train) and (self.runs / task.cell.run / STATE).is_file():  # begun here
            runs.append(_pack(self.runs / task.cell.run, self.runs))
        remote: Any = _attempt_afar.options(num_cpus=self.cores, num_gpus=gpus, name=str(task.cell))
        reference = remote.remote(task, self.cores, self.data.name, self.packed_data, *runs)
        future: Future[Any] = reference.future()
        self.running[future] = reference
        return future

    def _packed(self, run: str) -> Any:
        packed = self.packed_runs.pop(run, None) or ray.put(_pack(self.runs / run, self.runs, STATE))
        self.packed_runs = dict([*self.packed_runs.items(), (run, packed)][-RUNS_HELD:])
        return packed

    def collect(self, task: Task, future: Future[Any]) -> Outcome:
        del self.running[future]
        try:
            outcome: Outcome
            outcome, files = future.result()
        except ray.exceptions.RayError as error:
            cause = str(error).strip().split("\n")[-1]
            return Failure(message=f"Ray could not do it: {cause}", traceback=str(error))
        _unpack(files, self.runs)
        return outcome

    def close(self) -> None:
        for reference in self.running.values():
            ray.cancel(reference, force=True)
        if self.ours:
            ray.shutdown()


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


def _connect(address: str) -> None:
    own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Ray cannot be reached at {address}: {' '.join(str(error).split()):.300} "
            "Give the address that `ray start --head` printed."
        ) from None


@ray.remote(max_retries=RETRIES)
def _attempt_afar(task: Task, cores: int, name: str, data: Files, *runs: Files) -> tuple[Outcome, Files]:
    use_threads(cores)
    with TemporaryDirectory(prefix="qdgan-") as scratch:
        data_root, runs_root = Path(scratch, "data"), Path(scratch, "runs")
        _unpack(data, data_root)
        for files in runs:
            _unpack(files, runs_root)
        outcome = attempt_quietly(task, data_root / name, runs_root)
        # A finished run has no more use for its optimizer's state, which is three times its weights.
        return outcome, _pack(runs_root / task.cell.run, runs_root, STATE) if isinstance(
            outcome, Trained
        ) else {}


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
