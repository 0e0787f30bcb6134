"""From the tables [sweep], [costly] and [replies] to what is measured of every run."""

from collections.abc import Mapping
from itertools import product
from math import prod

from pydantic import Field

from qdgan.config import LARGEST_VOCABULARY, Checked
from qdgan.data.toml import respelt
from qdgan.decoding.options import Decoding, Dials
from qdgan.errors import InputError
from qdgan.evaluation import replying
from qdgan.evaluation.dials import FURTHER, MOST_POINTS, TEMPERATURE, grids
from qdgan.evaluation.measuring import MOST_SAMPLES, check_run_metrics, usual_metrics
from qdgan.evaluation.yardstick import Split
from qdgan.experiments.datasets import Dataset
from qdgan.experiments.plan import Survey
from qdgan.experiments.spec import Source, Table, listed, told
from qdgan.metrics import check_metrics

COSTLY = {"metrics": ["fbd"], "temperatures": [0.7, 0.8, 0.9, 1.0, 1.1, 1.2]}  # the π paper's Tables 1 and 2


class SweepTable(Checked):
    temperatures: list[float] | None = None
    curves: list[str] = Field([])
    top_k: list[int] | None = None
    top_p: list[float] | None = None
    beams: list[int] | None = None
    accept: list[float] | None = None
    metrics: list[str] | None = Field(None, min_length=1)
    n: int | None = Field(None, ge=2, le=MOST_SAMPLES)
    references: int | None = Field(None, ge=2)
    seed: int = Field(0, ge=0)


class RepliesTable(Checked):
    metrics: list[str] = Field(replying.USUAL_METRICS, min_length=1)
    posts: int | None = Field(None, ge=2)
    seed: int = Field(0, ge=0)


def surveys(source: Source, dataset: Dataset, split: Split, models: Mapping[str, str]) -> list[Survey]:
    """Without any of the tables, texts get the usual sweep, and prompts the usual replies."""
    check_metrics([], models)
    spec, found = source.spec, []
    silent = spec.sweep is None and spec.costly is None and spec.replies is None
    shared = {"split": split, "models": dict(models)}
    with told(f"{source.name}, [sweep]"):
        sweep = respelt(spec.sweep or {}, SweepTable.model_fields)
        if spec.sweep is not None or (not dataset.replies and spec.replies is None):
            found.append(_sweep(sweep, dataset, shared | {"kind": "sweep"}))
    if spec.costly is not None:
        with told(f"{source.name}, [costly]"):
            inherited = {key: sweep[key] for key in ("n", "references", "seed") if key in sweep}
            table = COSTLY | inherited | respelt(spec.costly, SweepTable.model_fields)
            found.append(_sweep(table, dataset, shared | {"kind": "costly"}))
            if twice := [name for name in found[-1].metrics if len(found) > 1 and name in found[0].metrics]:
                raise InputError(f"{twice[0]} is in [sweep] too. Keep it in one of them.")
    for table in spec.replies or [{}] * (silent and dataset.replies):
        with told(f"{source.name}, [replies]"):
            if not dataset.replies:
                raise InputError("the data has no prompts. Name their columns in [train], or use [sweep].")
            found.append(_replies(table, shared))
    return found


def _sweep(table: Table, dataset: Dataset, shared: Table) -> Survey:
    own = SweepTable.check(table)
    positions = {TEMPERATURE: own.temperatures} | {dial: getattr(own, _key(dial)) for dial in FURTHER}
    dials = grids(own.curves, positions, LARGEST_VOCABULARY)
    metrics = list(dict.fromkeys(own.metrics or usual_metrics(dataset.synthetic, "beams" in dials)))
    check_run_metrics(metrics, None, dataset.synthetic)
    stops = [{_key(dial): position} for dial, grid in dials.items() for position in grid]
    return Survey(n=own.n, references=own.references, seed=own.seed, stops=stops, metrics=metrics, **shared)


def _key(dial: str) -> str:
    return dial.replace("-", "_")


def _replies(table: Table, shared: Table) -> Survey:
    table = respelt(table, [*RepliesTable.model_fields, *Dials.__annotations__])
    dials = {key: listed(value) for key, value in table.items() if key not in RepliesTable.model_fields}
    own = RepliesTable.check({key: value for key, value in table.items() if key not in dials})
    check_metrics([name for name in own.metrics if name != replying.MARGIN])
    if not 1 <= prod(map(len, dials.values())) <= MOST_POINTS:
        raise InputError(f"list from 1 to {MOST_POINTS} combinations of dials.")
    combinations = (dict(zip(dials, values, strict=True)) for values in product(*dials.values()))
    stops = [Decoding.check(stop).model_dump(exclude_unset=True) for stop in combinations]
    return Survey(kind="replies", n=own.posts, seed=own.seed, stops=stops, metrics=own.metrics, **shared)
