"""From the tables of systems to cells: one for each combination of listed values and each seed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from os import PathLike, fspath
from typing import Any, get_origin

from qdgan.config import Settings, flag
from qdgan.data.toml import respelt
from qdgan.errors import InputError, suggest
from qdgan.experiments.datasets import COLUMNS
from qdgan.experiments.plan import Cell, digest
from qdgan.experiments.spec import MOST_CELLS, Source, Table, listed, told
from qdgan.experiments.store import Store
from qdgan.objectives import OBJECTIVES
from qdgan.training.options import gather, settings_from

USUAL_BASELINE = "mle"
ELSEWHERE = {"seed": "Write seeds = [0, 1, 2].", "valid": "Move it to [data]."}

Axes = dict[str, list[Any]]  # each setting's values, of which most have one


@dataclass(frozen=True)
class System:
    family: str  # its table's name
    choices: Table  # its place in the grid
    options: Table
    seeds: list[int]
    init: str | None

    @property
    def name(self) -> str:
        """Such as pi=0.5 in the table pi, or gan:rollouts=4."""
        parts = {flag(key): "+".join(map(str, listed(value))) for key, value in self.choices.items()}
        own = f"{self.family}={parts.pop(self.family)}" if self.family in parts else self.family
        return ":".join([own, *(f"{key}={value}" for key, value in parts.items())])


class Grid:
    def __init__(self, source: Source, overrides: Mapping[str, Any]) -> None:
        """`overrides` has a KEY for all systems whose method takes it, or SYSTEM.KEY for one table."""
        self.source, spec = source, source.spec
        self.fields = {key: field for method in OBJECTIVES for key, field in _fields(method).items()}
        families = {_folded(name): name for name in spec.systems if re.fullmatch(r"\w[\w-]*", name)}
        if odd := [name for name in spec.systems if name not in families.values()]:
            raise InputError(
                f"{source.name}: {odd[0]!r} cannot name a system. Give each its own, of letters and digits."
            )
        with told("--set"):
            self.overrides = self._overrides(overrides, families)
        with told(f"{source.name}, [train]"):
            self.common = {"seeds": spec.seeds} | self._table(spec.train)
        self.shared = self.common | self.overrides[""]
        own, axes = {}, {}
        for name, table in spec.systems.items():
            with told(self._where(name)):
                own[name] = self._table(table) | self.overrides[name]
                axes[name] = self._axes(name, own[name])
        if (count := sum(prod(map(len, table.values())) for table in axes.values())) > MOST_CELLS:
            raise InputError(
                f"{source.name} has {count:,} cells, and the limit is {MOST_CELLS:,}. "
                "List fewer values or seeds, or split it into several files with the same --out."
            )
        self.systems = [system for name in own for system in self._expand(name, axes[name], own[name])]
        for key in self.shared.keys() - {"seeds", "init"}:
            if not any(key in system.options for system in self.systems):
                raise InputError(f"{source.name}: no system's method takes {flag(key)}. Leave it out.")

    def _where(self, family: str) -> str:
        return f"{self.source.name}, [systems.{family}]"

    def _overrides(self, given: Mapping[str, Any], families: dict[str, str]) -> dict[str, Table]:
        tables: dict[str, Table] = {name: {} for name in ("", *families.values())}
        for name, value in given.items():
            family, _, key = name.rpartition(".")
            if family and _folded(family) not in families:
                raise InputError(f"there is no system {family!r}. {suggest(family, families.values())}")
            tables[families.get(_folded(family), "")][key] = (
                fspath(value) if isinstance(value, PathLike) else value
            )
        return {name: self._table(table) for name, table in tables.items()}

    def _table(self, table: Table) -> Table:
        """Over the settings of its `config`."""
        table = respelt(table, [*self.fields, "config", "seeds"])
        if not isinstance(config := table.pop("config", ""), str):
            raise InputError(f"config cannot be {config!r}. Name one preset or file.")
        if config:
            beside = self.source.folder and self.source.folder / config
            table = gather(beside if beside and beside.is_file() else config, table)
        for key in table.keys() & ELSEWHERE.keys():
            raise InputError(f"{key} cannot be set here. {ELSEWHERE[key]}")
        return table

    def _axes(self, family: str, own: Table) -> Axes:
        if columns := [key for key in COLUMNS if key in own]:
            raise InputError(f"all systems share the data, so move {flag(columns[0])} to [train].")
        table, axes = self.common | own | self.overrides[""] | self.overrides[family], {}
        for key, value in ({"method": family.lower()} | table).items():
            # A setting such as `widths` is a list itself, so a grid over it is a list of lists.
            is_list = key in self.fields and get_origin(self.fields[key].annotation) is list
            whole = is_list and not any(isinstance(item, list) for item in listed(value))
            values = axes[key] = [value] if whole else listed(value)
            if not values or len(set(map(repr, values))) < len(values):
                raise InputError(f"{flag(key)} needs at least one value, and each only once.")
        for method in map(str, axes["method"]):
            if method not in OBJECTIVES:
                cause = f"there is no method {method!r}" if "method" in table else "its method is missing"
                raise InputError(f"{cause}. {suggest(method, OBJECTIVES)}")
        axes["seeds"] = [Settings.check({"seed": seed}).seed for seed in axes["seeds"]]
        return axes

    def _expand(self, family: str, axes: Axes, own: Table) -> Iterator[System]:
        """A setting goes to the methods that take it. A table's own that none takes stays, to be refused."""
        seeds, seen = axes.pop("seeds"), set()
        foreign = own.keys() - {key for method in axes["method"] for key in _fields(method)}
        for values in product(*axes.values()):
            options = dict(zip(axes, values, strict=True))
            taken = _fields(options["method"]).keys() | foreign
            options = {key: value for key, value in options.items() if key in taken}
            choices = {key: value for key, value in options.items() if len(axes[key]) > 1}
            init = options.pop("init", None)
            system = System(family, choices, options, seeds, None if init is None else str(init))
            if system.name not in seen:
                seen.add(system.name)
                yield system

    def named(self, name: str) -> list[System]:
        """The system of that name, or all of that table's."""
        if found := [s for s in self.systems if _folded(name) in (_folded(s.name), _folded(s.family))]:
            return found
        names = dict.fromkeys(name for system in self.systems for name in (system.family, system.name))
        raise InputError(f"There is no system {name!r}. {suggest(name, names)}")

    def _peers(self, name: str, system: System) -> list[System]:
        """Those of that name, with the same values as `system` in the lists of [train]."""
        found, ours = self.named(name), {k: v for k, v in system.choices.items() if k in self.shared}
        return [own for own in found if all(own.choices.get(k, v) == v for k, v in ours.items())] or found

    def _baseline(self, system: System) -> str | None:
        name = self.source.spec.baseline
        if name is None and not any(_folded(own.family) == USUAL_BASELINE for own in self.systems):
            return None
        with told(f"{self.source.name}, baseline"):
            return self._peers(name or USUAL_BASELINE, system)[0].name

    def _start(self, system: System, seed: int) -> tuple[System, int]:
        """The same seed's run, or the only one."""
        with told(f"{self._where(system.family)}, init"):
            start, *others = self._peers(system.init or "", system)
            if others:
                raise InputError(f"{system.init} is a grid. Name one of its systems, such as {start.name}.")
            if seed not in start.seeds and len(start.seeds) > 1:
                raise InputError(f"{start.name} has no seed {seed}. Add it there, or give it only one.")
        return start, seed if seed in start.seeds else start.seeds[0]

    def cells(self, data_key: str, recipe: Table, store: Store) -> list[Cell]:
        made: dict[tuple[str, int], Cell] = {}
        baselines = {system.name: self._baseline(system) for system in self.systems}

        def cell(system: System, seed: int, waiting: tuple[str, ...] = ()) -> Cell:
            where, path = self._where(system.family), (*waiting, system.name)
            if system.name in waiting:
                raise InputError(f"{where}: init leads in a circle: {' > '.join(path)}. Remove one.")
            if (system.name, seed) not in made:
                init = cell(*self._start(system, seed), path).run if system.init else None
                options = system.options | {"seed": seed}
                with told(where):
                    checked = settings_from(options if "text_column" in options else recipe | options)
                settings = checked.model_dump(mode="json", exclude={"device"})
                made[system.name, seed] = Cell(
                    system=system.name,
                    family=system.family,
                    baseline=baselines[system.name],
                    seed=seed,
                    run=_run_name(options, settings, (data_key, init), store),
                    init=init,
                    options=options,
                    settings=settings,
                )
            return made[system.name, seed]

        return [cell(system, seed) for system in self.systems for seed in system.seeds]


def _run_name(options: Table, settings: Table, origin: object, store: Store) -> str:
    """A setting that a later version adds keeps the name, but a default that it changes does not."""
    stem, given = f"{settings['method']}-seed{settings['seed']}", {k: settings.get(k) for k in options}
    given.pop("device", None)
    name = f"{stem}-{digest(origin, given)}"
    while changed := {
        k: settings[k] for k, old in store.settings(name).items() if settings.get(k, old) != old
    }:
        name = f"{stem}-{digest(name, changed)}"
    return name


def _fields(method: str) -> dict[str, Any]:
    return OBJECTIVES[method].settings_class.model_fields


def _folded(name: str) -> str:
    return flag(name.casefold())
