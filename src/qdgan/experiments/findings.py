"""From the files in `results` to what the report shows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from qdgan.config import flag
from qdgan.evaluation.curves import Point
from qdgan.evaluation.dials import DIALS, TEMPERATURE
from qdgan.evaluation.seeds import Findings, Trial
from qdgan.experiments.plan import Cell, Plan, Stop, Survey, label
from qdgan.experiments.store import Store

OF_ONE_SEED = {"seed", "init", "device"}


def read_findings(plan: Plan, store: Store) -> Findings:
    trials = [_trial(cell, plan, store) for cell in plan.cells]
    real, replies = None, dict[str, Point]()
    for survey in plan.surveys:
        for _, point in _points(store, plan.real, survey.for_real_text()):
            if survey.kind == "replies":
                replies[str(point.count)] = _merged(replies.get(str(point.count)), point)
            else:
                real = _merged(real, point)
    findings = Findings(
        plan.title, plan.split, trials, real or Point(None, {}, [], 0, None), replies, plan.levels, plan.notes
    )
    return replace(findings, notes=[*plan.notes, *_notes(findings, plan, store)])


def _points(store: Store, run: str, survey: Survey) -> Iterator[tuple[Stop, Point]]:
    found = store.measured(run, survey)
    for stop in survey.stops:
        if (own := found.get(label(stop))) and own.scores:
            scores = {metric: score for metric, score in own.scores.items() if score is not None}
            yield stop, Point(None, scores, own.samples, own.count, None)


def _merged(first: Point | None, second: Point) -> Point:
    return second if first is None else replace(first, scores=first.scores | second.scores)


def _trial(cell: Cell, plan: Plan, store: Store) -> Trial:
    dials: dict[str, dict[float, Point]] = defaultdict(dict)
    replies: dict[str, Point] = {}
    for survey in plan.surveys:
        for stop, point in _points(store, cell.run, survey):
            if survey.kind == "replies":
                same = label(stop) not in replies or replies[label(stop)].count == point.count
                how = label(stop) if same else f"{label(stop)}, {point.count} prompts"
                replies[how] = _merged(replies.get(how), point)
            else:
                ((key, position),) = stop.items()
                point = replace(point, temperature=stop.get(TEMPERATURE, 1.0), position=position)
                dials[flag(key)][position] = _merged(dials[flag(key)].get(position), point)
    trained, whole = store.trained(cell.run), not any(store.missing(cell.run, own) for own in plan.surveys)
    failure = None if whole else store.failure(cell.run)
    return Trial(
        system=cell.system,
        family=cell.family,
        baseline=cell.baseline,
        seed=cell.seed,
        run=cell.run,
        method=cell.settings["method"],
        pi=cell.settings.get("pi"),
        state="done" if whole else "failed" if failure else "partly measured" if trained else "not trained",
        failure=failure.message if failure else "",
        seconds=trained.seconds if trained else None,
        hardware=trained.hardware if trained else "",
        log=trained.log if trained else [],
        curves={
            dial: [points[at] for at in sorted(points, reverse=DIALS[dial].higher_is_safer)]
            for dial, points in dials.items()
        },
        replies=replies,
    )


def _notes(findings: Findings, plan: Plan, store: Store) -> Iterator[str]:
    if undone := sum(trial.state != "done" for trial in findings.trials):
        yield f"{undone} of the {len(findings.trials)} cells are not done, so some figures lack seeds."
    if failure := store.failure(plan.real):
        yield f"Real text could not be measured. {failure.message}"
    counts = {own[0].count for trial in findings.trials for own in trial.curves.values()}
    if findings.real.scores and findings.real.count < max(counts, default=0):
        yield (
            f"Real text is scored on {findings.real.count:,} texts and runs on {max(counts):,}. More texts "
            "repeat each other more, so the runs look less varied beside real text than they are. Lower n."
        )
    for system, trials in findings.systems.items():
        chosen = [trained.settings for trial in trials if (trained := store.trained(trial.run))]
        if odd := {k for own in chosen for k, v in own.items() if chosen[0].get(k, v) != v} - OF_ONE_SEED:
            names = ", ".join(sorted(map(flag, odd)))
            yield f"The seeds of {system} differ in {names}, as defaults can between machines. Set these."
