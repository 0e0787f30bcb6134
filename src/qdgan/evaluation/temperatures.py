"""Measure runs over a range of temperatures."""

from collections.abc import Mapping, Sequence
from statistics import mean

from qdgan.decoding.options import Decoding, Sampling
from qdgan.errors import InputError, suggest
from qdgan.evaluation.curves import Curve, Sweep
from qdgan.evaluation.yardstick import NEED_ORACLE, OF_SAMPLES, OF_TEST_TEXTS, Yardstick
from qdgan.metrics import References, check_metrics, needs_pairs, score
from qdgan.progress import progress
from qdgan.runs import Run

# The curves are convex, so straight lines between points further apart would invent a gain.
TEMPERATURES = tuple(step / 20 for step in range(10, 27))
MOST_TEMPERATURES = 200
MOST_SAMPLES = 1_000_000
USUAL_SAMPLES = 5000
FEWEST_WORDS = 3  # on average; shorter texts, such as names, are compared by their characters


def measure(
    runs: Sequence[Run],
    temperatures: Sequence[float] | None = None,
    metrics: Sequence[str] | None = None,
    n: int | None = None,
    seed: int = 0,
    models: Mapping[str, str] | None = None,
) -> Sweep:
    names, first = _names(runs), runs[0]
    held_out, synthetic = first.held_out, first.oracle is not None
    for run in runs:
        if set(run.held_out.test) != set(held_out.test) or (run.oracle is not None) != synthetic:
            raise InputError(
                f"{first.path} and {run.path} have different test texts, so their scores cannot be compared. "
                "Sweep them apart, or train both on the same data."
            )
    # Self-BLEU rises with the number of texts, so by default there are as many samples as real texts.
    n = max(2, min(USUAL_SAMPLES, len(held_out.valid))) if n is None else n
    temperatures = _checked_temperatures(TEMPERATURES if temperatures is None else temperatures, n, seed)
    references = References(held_out.test)
    words = score(held_out.test, metrics=["length"])["length"].value
    tokenizer = "whitespace" if synthetic else "words" if words >= FEWEST_WORDS else "characters"
    if metrics is None:
        metrics = _default_metrics(
            synthetic, words if tokenizer == "words" else mean(map(len, held_out.test))
        )
    of_texts = _check_metrics(metrics, models, synthetic)

    yardsticks = [Yardstick(run, references, temperatures, metrics, tokenizer, models) for run in runs]
    logs = [run.folder.read_log() for run in runs]
    real, curves, notes = yardsticks[0].real(n), [], []
    with progress(len(runs) * len(temperatures), "Sweeping", "points") as bar:
        for name, run, yardstick, log in zip(names, runs, yardsticks, logs, strict=True):
            points, cut = [], 0
            for temperature in temperatures:
                point, cut_here = yardstick.generated(n, temperature, seed)
                points.append(point)
                cut += cut_here
                bar.update()
            curves.append(Curve(name, run.settings["method"], run.settings.get("pi"), points, log))
            if cut:
                limit, total = run.generator.shape.longest, n * len(points)
                notes.append(f"{cut:,} of the {total:,} samples of '{name}' were cut at {limit} tokens.")

    if real.count < n:
        notes.append(
            f"Real text is scored on {real.count:,} texts and each run on {n:,}. More texts repeat each "
            "other more, so the runs look less varied beside real text than they are."
        )
    if len({run.tokenizer.to_json() for run in runs}) > 1 and len(of_texts) < len(metrics):
        notes.append("The runs have different tokenizers, so their figures per token cannot be compared.")
    if tokenizer == "characters":
        notes.append("These texts are only a word or two long, so BLEU and length count characters.")
    if needs_pairs(of_texts):
        notes.append("Paired metrics compare the second half of each test text with the run's continuation.")
    return Sweep(first.description.data_name, curves, real, notes)


def _names(runs: Sequence[Run]) -> list[str]:
    """A run's name is its folder's, unless two share one."""
    if not runs or len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("Name at least one run, and each only once.")
    names = [run.name for run in runs]
    return [run.name if names.count(run.name) == 1 else str(run.path) for run in runs]


def _checked_temperatures(temperatures: Sequence[float], n: int, seed: int) -> list[float]:
    if not 1 <= len(temperatures) <= MOST_TEMPERATURES:
        raise InputError(f"Give from 1 to {MOST_TEMPERATURES} temperatures, such as 0.7,1.0.")
    if not 2 <= n <= MOST_SAMPLES:
        raise InputError(f"n cannot be {n}. Choose from 2 to {MOST_SAMPLES:,} samples.")
    Sampling.check({"n": n, "seed": seed})
    return sorted({Decoding.check({"temperature": t}).temperature for t in temperatures})


def _default_metrics(synthetic: bool, length: float) -> list[str]:
    guards = ["unique", "novelty", "length"]
    if synthetic:
        return ["nll-oracle", "nll-test", "entropy", "forward-kl", "reverse-kl", *guards]
    order = 5 if length >= 8 else 3  # a text shorter than the order has no such n-grams
    return [f"bleu-{order}", f"self-bleu-{order}", "nll-test", "entropy", *guards]


def _check_metrics(metrics: Sequence[str], models: Mapping[str, str] | None, synthetic: bool) -> list[str]:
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
