"""Time rivals side by side. Machines differ and are noisy, so only ratios from one run are compared."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

# A process's peak memory starts at its parent's, so a command is started from this small one.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
if done.returncode:
    sys.exit(done.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Timing(NamedTuple):
    seconds: float
    result: Any


def corpora() -> Path:
    """The folder of real corpora. Without one the benchmark is skipped."""
    if not os.environ.get("QDGAN_DATA"):
        print("Skipped: set QDGAN_DATA to the folder of real corpora.")
        sys.exit(0)
    return Path(os.environ["QDGAN_DATA"])


def timed(work: Callable[[], Any]) -> Timing:
    start = time.perf_counter()
    result = work()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return Timing(time.perf_counter() - start, result)


def side_by_side(*rivals: Callable[[], Any], rounds: int = 5) -> list[Timing]:
    """Each rival's best time. They take turns, so that a busy moment or a first call favours none."""
    turns = [[timed(rival) for rival in rivals] for _ in range(rounds)]
    return [min(timings, key=lambda timing: timing.seconds) for timings in zip(*turns, strict=True)]


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """Call `work` in a fresh process, so that a rival has its own allocator and peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def peak_memory(pid: int | str = "self") -> float:
    """In GB, on Linux. Unlike `getrusage`, this does not start at the parent's."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def report(work: str, peer: str, ours: float, theirs: float, target: float | None = None) -> bool:
    """Print one line of seconds and their ratio, and say whether the target is met."""
    met = target is None or theirs / ours >= target
    verdict = "" if target is None else f"  target {target:g}x {'met' if met else 'MISSED'}"
    print(f"{work}: qdgan {ours:.4g} s, {peer} {theirs:.4g} s, {theirs / ours:.1f}x{verdict}", flush=True)
    return met


def command(*arguments: object) -> Timing:
    """Run a whole `qdgan` command. The result is its peak memory in GB, on Linux."""
    line = [sys.executable, "-c", WATCHER, sys.executable, "-m", "qdgan", *map(str, arguments)]
    seconds, kibibytes = subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout.split()
    return Timing(float(seconds), int(kibibytes) * 1024 / 1e9)
