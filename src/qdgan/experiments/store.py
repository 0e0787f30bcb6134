"""An experiment's folder. `results` holds small JSON files, from which alone the report is made.

Each measuring adds a file and changes none, so the results of several machines merge by copying.
"""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, RootModel, ValidationError

from qdgan.errors import InputError
from qdgan.experiments.plan import Cell, Plan, Survey, digest, label
from qdgan.metrics import Score
from qdgan.outputs import refuse_existing, write_lines

SETTINGS, TRAINED, FAILURE = "settings.json", "trained.json", "failure.json"


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class Trained(Record):
    seconds: float  # with those of a GAN's own MLE start
    hardware: str
    settings: dict[str, Any]  # with every choice made
    log: list[dict[str, Any]]


class Measurement(Record):
    """Of one point."""

    count: int
    scores: dict[str, Score | None]  # None where a figure is infinite or intractable
    samples: list[str] = []


class Measured(Record):
    seconds: float
    points: dict[str, Measurement]  # by `label`


class Failure(Record):
    message: str
    traceback: str = ""  # unless the input was at fault


class Store:
    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.out = Path(out)
        refuse_existing(self.out, [])
        self.data, self.runs, self.results = (
            self.out.resolve() / name for name in ("data", "runs", "results")
        )

    def plan(self, split: str) -> Plan:
        if plan := _read(path := self.results / f"plan-{split}.json", Plan):
            return plan
        raise InputError(f"{path} does not exist. Check --out and --split, or name the experiment's file.")

    def settings(self, run: str) -> dict[str, Any]:
        stored = _read(self.results / run / SETTINGS, RootModel[dict[str, Any]])
        return {} if stored is None else stored.root

    def trained(self, run: str) -> Trained | None:
        return _read(self.results / run / TRAINED, Trained)

    def failure(self, run: str) -> Failure | None:
        return _read(self.results / run / FAILURE, Failure)

    def measured(self, run: str, survey: Survey) -> dict[str, Measurement]:
        """As much of the survey as there is, under the metrics' plain names."""
        found: dict[str, Measurement] = {}
        wanted = {label(stop) for stop in survey.stops}
        for path in sorted((self.results / run).glob(f"{survey.context}-*.json")):
            for place, point in (own.points if (own := _read(path, Measured)) else {}).items():
                if place in wanted:
                    found.setdefault(place, point).scores.update(point.scores)
        for point in found.values():
            names = {metric: survey.stored_as(metric) for metric in survey.metrics}
            point.scores = {
                metric: point.scores[name] for metric, name in names.items() if name in point.scores
            }
        return found

    def missing(self, run: str, survey: Survey) -> list[Survey]:
        """What is left of the survey, in parts that are saved one by one."""
        found, parts = self.measured(run, survey), dict[tuple[object, ...], Survey]()
        for stop in survey.stops:
            have = found[label(stop)].scores if label(stop) in found else {}
            if metrics := [metric for metric in survey.metrics if metric not in have]:
                key = (*metrics, survey.kind == "sweep" or label(stop))
                parts.setdefault(key, survey.model_copy(update={"stops": [], "metrics": metrics}))
                parts[key].stops.append(stop)
        return list(parts.values())

    def write_plan(self, plan: Plan) -> None:
        _write(self.results / f"plan-{plan.split}.json", plan)

    def write_settings(self, cell: Cell) -> None:
        _write(self.results / cell.run / SETTINGS, RootModel(cell.settings))

    def write(self, run: str, record: Trained | Failure) -> None:
        _write(self.results / run / (TRAINED if isinstance(record, Trained) else FAILURE), record)

    def write_measured(self, run: str, survey: Survey, measured: Measured) -> None:
        name = digest(survey.stops, list(map(survey.stored_as, survey.metrics)))
        _write(self.results / run / f"{survey.context}-{name}.json", measured)

    def forget_failure(self, run: str) -> None:
        (self.results / run / FAILURE).unlink(missing_ok=True)


def _read[T: BaseModel](path: Path, kind: type[T]) -> T | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise InputError(f"{path} is damaged. Copy it again, or delete it to have it made again.") from None


def _write(path: Path, record: BaseModel) -> None:
    write_lines(path, [record.model_dump_json()])
