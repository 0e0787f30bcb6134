"""Measure runs along each dial."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from qdgan.decoding.options import Sampling
from qdgan.errors import InputError, suggest
from qdgan.evaluation.curves import Curve, Sweep
from qdgan.evaluation.dials import Grids
from qdgan.evaluation.yardstick import NEED_ORACLE, OF_SAMPLES, OF_TEST_TEXTS, Yardstick
from qdgan.metrics import References, check_metrics, needs_pairs, score
from qdgan.progress import progress
from qdgan.runs import Run

MOST_SAMPLES = 1_000_000
USUAL_SAMPLES, PRETRAINED_SAMPLES = 5000, 200
FEWEST_WORDS = 3  # on average; shorter texts, such as names, are compared by their characters


def measure(
    runs: Sequence[Run],
    grids: Grids,
    metrics: Sequence[str] | None = None,
    n: int | None = None,
    seed: int = 0,
    models: Mapping[str, str] | None = None,
) -> Sweep:
    names, first = run_names(runs), runs[0]
    held_out, synthetic = first.held_out, first.oracle is not None
    for run in runs:
        if set(run.held_out.test) != set(held_out.test) or (run.oracle is not None) != synthetic:
            raise InputError(
                f"{first.path} and {run.path} have different test texts, so their scores cannot be compared. "
                "Sweep them apart, or train both on the same data."
            )
    n = usual_samples(runs) if n is None else n
    if not 2 <= n <= MOST_SAMPLES:
        raise InputError(f"n cannot be {n}. Choose from 2 to {MOST_SAMPLES:,} samples.")
    Sampling.check({"n": n, "seed": seed})
    references, tokenizer = References(held_out.test), tokenizer_for(first)
    if metrics is None:
        metrics = default_metrics(first, tokenizer, "beams" in grids)
        metrics += ["rouge-1"] * all(run.replies for run in runs)
    of_texts = check_run_metrics(metrics, models, synthetic)

    temperatures = sorted({decoding.temperature for grid in grids.values() for decoding in grid.values()})
    yardsticks = [Yardstick(run, references, temperatures, metrics, tokenizer, models, n) for run in runs]
    logs = [run.folder.read_log() for run in runs]
    real, curves, notes = yardsticks[0].real(n), [], []
    cuts, each = dict.fromkeys(names, 0), sum(map(len, grids.values()))
    with progress(len(runs) * each, "Sweeping", "points") as bar:
        for dial, grid in grids.items():
            for name, run, yardstick, log in zip(names, runs, yardsticks, logs, strict=True):
                points = []
                for position, decoding in grid.items():
                    point, cut = yardstick.generated(n, decoding, position, seed)
                    points.append(point)
                    cuts[name] += cut
                    bar.update()
                curves.append(Curve(name, run.settings["method"], run.settings.get("pi"), points, log, dial))

    for (name, cut), run in zip(cuts.items(), runs, strict=True):
        if cut:
            limit = run.generator.shape.longest
            notes.append(f"{cut:,} of the {n * each:,} samples of '{name}' were cut at {limit} tokens.")
    notes += _gaps(curves, metrics)
    if real.count < n:
        notes.append(
            f"Real text is scored on {real.count:,} texts and each run on {n:,}. More texts repeat each "
            "other more, so the runs look less varied beside real text than they are."
        )
    if len({run.tokenizer.to_json() for run in runs}) > 1 and len(of_texts) < len(metrics):
        notes.append("The runs have different tokenizers, so their figures per token cannot be compared.")
    if tokenizer == "characters":
        notes.append("These texts are only a word or two long, so BLEU and length count characters.")
    notes += dict.fromkeys(notice for run in runs if (notice := run.prompting.settings.notice))
    if any(run.replies for run in runs):
        notes.append(
            "Replies are sampled from the generator itself, with no predicted verdict and no penalties."
        )
    if needs_pairs(of_texts) and not all(run.replies for run in runs):
        notes.append("Paired metrics compare the second half of each test text with the run's continuation.")
    return Sweep(first.description.data_name, curves, real, notes)


def usual_samples(runs: Sequence[Run]) -> int:
    """Self-BLEU rises with the number of texts, so by default there are as many samples as real texts."""
    most = PRETRAINED_SAMPLES if any(run.generator.shape.source for run in runs) else USUAL_SAMPLES
    return max(2, min(most, len(runs[0].held_out.valid)))


def run_names(runs: Sequence[Run]) -> list[str]:
    """A run's name is its folder's, unless two share one."""
    if not runs or len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("Name at least one run, and each only once.")
    names = [run.name for run in runs]
    return [run.name if names.count(run.name) == 1 else str(run.path) for run in runs]


def _gaps(curves: Sequence[Curve], metrics: Sequence[str]) -> Iterator[str]:
    """Why some figures are missing."""
    for beams, reason in (
        (False, "these rule out some texts, and one such test text makes the figure infinite"),
        (True, "the probability that the search writes a given text cannot be computed"),
    ):
        if lacking := [
            (curve.dial, metric)
            for curve, metric in product(curves, metrics)
            if (curve.dial == "beams") == beams and any(metric not in point.scores for point in curve.points)
        ]:
            dials, names = (", ".join(dict.fromkeys(part)) for part in zip(*lacking, strict=True))
            yield f"Left empty under {dials}: {names}, because {reason}."


def tokenizer_for(run: Run) -> str:
    if run.oracle is not None:
        return "whitespace"
    return "words" if _length(run, "words") >= FEWEST_WORDS else "characters"


def _length(run: Run, tokenizer: str) -> float:
    return score(run.held_out.valid, metrics=["length"], tokenizer=tokenizer)["length"].value


def default_metrics(run: Run, tokenizer: str, beams: bool) -> list[str]:
    order = 5 if _length(run, tokenizer) >= 8 else 3  # a text shorter than the order has no such n-grams
    return usual_metrics(run.oracle is not None, beams, order)


def usual_metrics(synthetic: bool, beams: bool, order: int = 5) -> list[str]:
    """The first is of quality, and the second of diversity."""
    guards = ["unique", "novelty", "length"]
    if synthetic:
        # No likelihood measures the diversity of beam search.
        of_texts = ["self-bleu-3"] if beams else []
        return ["nll-oracle", "nll-test", "entropy", "forward-kl", "reverse-kl", *of_texts, *guards]
    return [f"bleu-{order}", f"self-bleu-{order}", "nll-test", "entropy", *guards]


def check_run_metrics(metrics: Sequence[str], models: Mapping[str, str] | None, synthetic: bool) -> list[str]:
    """Those of `metrics` that need only texts."""
    if isinstance(metrics, str) or not metrics:
        raise InputError("Give the metrics as a list of names, such as ['bleu-5', 'self-bleu-5'].")
    of_runs = (*OF_TEST_TEXTS, *OF_SAMPLES)
    for name in metrics:
        if name in NEED_ORACLE and not synthetic:
            raise InputError(f"{name} needs runs trained on the folder of `qdgan data oracle`. Leave it out.")
        if name not in of_runs and (name.lower().startswith(("nll", "entr")) or "kl" in name.lower()):
            raise InputError(f"There is no metric {name!r}. {suggest(name.lower(), of_runs)}")
    of_texts = [name for name in metrics if name not in of_runs]
    check_metrics(of_texts, models)
    return of_texts
