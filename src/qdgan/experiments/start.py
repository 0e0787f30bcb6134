"""`experiment`: check everything, do what is left, and report."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from qdgan.config import Checked
from qdgan.errors import InputError
from qdgan.evaluation.seeds import Findings
from qdgan.evaluation.yardstick import Split
from qdgan.experiments.cluster import LOCAL, Cluster, load_ray
from qdgan.experiments.cost import estimate
from qdgan.experiments.datasets import Dataset
from qdgan.experiments.findings import read_findings
from qdgan.experiments.grid import Grid
from qdgan.experiments.plan import Plan
from qdgan.experiments.pools import Pool, Processes
from qdgan.experiments.schedule import Schedule, tasks_left
from qdgan.experiments.spec import read_spec, told
from qdgan.experiments.store import Store
from qdgan.experiments.surveys import surveys
from qdgan.hardware import pick_device
from qdgan.progress import say
from qdgan.report.experiment import write_experiment

MOST_JOBS = 256


class Options(Checked):
    split: Literal["valid", "test"]
    jobs: int | None = Field(ge=1, le=MOST_JOBS)
    only: list[str] | None = Field(min_length=1)


@dataclass(frozen=True)
class Outcome:
    """It prints as the main tables, or after a dry run as the cells and their cost."""

    findings: Findings
    failed: dict[str, str]  # what went wrong this time, by run
    text: str

    def __str__(self) -> str:
        return self.text


def experiment(
    source: str | PathLike[str] | None,
    out: str | PathLike[str],
    *,
    data: str | PathLike[str] | None = None,
    split: Split = "test",
    only: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    models: Mapping[str, str | PathLike[str]] | None = None,
    costly: bool = True,
    jobs: int | None = None,
    ray: bool | str = False,
    dry_run: bool = False,
    report_only: bool = False,
) -> Outcome:
    """Train and measure each system and seed of a TOML file or a preset, and write one report into `out`.

    What is done already with the same data and settings is skipped. `overrides` is the command's `--set`.
    With `report_only`, a `source` of None reports the experiment that last ran in `out`.
    """
    Options.check({"split": split, "jobs": jobs, "only": only})
    store = Store(out)
    if dry_run and report_only:
        raise InputError("--dry-run writes no report. Leave out one of --dry-run and --report-only.")
    if source is None:
        if not report_only:
            raise InputError("Name a preset or a TOML file, as in `qdgan experiment coco-small --out coco`.")
        return _report(store.plan(split), store, {})

    file = read_spec(source)
    grid = Grid(file, overrides or {})
    with told(f"{file.name}, [data]"):
        dataset = Dataset(file, data, grid.shared)
    plan = Plan(
        title=file.spec.title or Path(file.name).stem,
        split=split,
        real=f"real-{dataset.key}",
        cells=grid.cells(dataset.key, dataset.recipe, store),
        surveys=surveys(file, dataset, split, {metric: fspath(m) for metric, m in (models or {}).items()}),
        levels=file.spec.compare_at,
        notes=dataset.notes,
    )
    if report_only:
        return _report(plan, store, {})
    chosen = {system.name for name in only or [] for system in grid.named(name)}
    cells = [cell for cell in plan.cells if only is None or cell.system in chosen]
    tasks = tasks_left(plan, cells, store, costly)
    for note in plan.notes:
        say(note)
    if dry_run:
        return Outcome(read_findings(plan, store), {}, estimate(plan, cells, tasks, dataset))

    failed = {}
    if tasks:
        devices = {task.cell.options.get("device", "auto") for task in tasks}
        with closing(_pool(dataset, store, devices, jobs, ray)) as pool:
            store.write_plan(plan)
            failed = Schedule(plan, tasks, store, pool).carry_out()
    else:
        store.write_plan(plan)
        say("Everything is done already.")
    return _report(plan, store, {run: failure.message for run, failure in failed.items()})


def _pool(dataset: Dataset, store: Store, devices: set[str], jobs: int | None, ray: bool | str) -> Pool:
    if ray:
        address = LOCAL if ray is True else ray
        load_ray(address)  # refused before any work
        return Cluster(dataset.prepare(store.data), store.runs, address, jobs, gpus=devices != {"cpu"})
    for device in devices:
        pick_device(device)
    data = dataset.prepare(store.data)
    return Processes(data, store.runs, jobs) if jobs and jobs > 1 else Pool(data, store.runs)


def _report(plan: Plan, store: Store, failed: dict[str, str]) -> Outcome:
    findings = read_findings(plan, store)
    store.out.mkdir(parents=True, exist_ok=True)
    sheets = write_experiment(findings, store.out)
    for note in findings.notes[len(plan.notes) :]:
        say(note)
    say(f"Wrote {store.out / 'report.html'}, with its tables as CSV files and its charts beside it.")
    if failed:
        say(f"Failed: {', '.join(failed)}. The report says why, and the same command tries them again.")
    return Outcome(findings, failed, "\n\n".join(map(str, sheets)))
