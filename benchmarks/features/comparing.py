"""Sweeps, reports, experiments and ratings."""

from collections import deque
from functools import partial

import peers

import qdgan
from features.bench import PLAIN_ROWS, Bench, Feature, flags

TEMPERATURES, SEEDS = [0.8, 1.0], [0, 1]
SWEEP = "plain PyTorch, fast-bleu"


def sweep(bench):
    return partial(qdgan.sweep, [bench.run()], bench.new(), temperatures=TEMPERATURES, n=bench.count // 10)


def plain_curve(bench, model, tokenizer, references, tokens, count):
    """Samples, BLEU, Self-BLEU and the test NLL at each temperature, and one chart, with no intervals."""
    import plain

    references, points = [text.split() for text in references], []
    for temperature in TEMPERATURES:
        texts = plain.texts(model, tokenizer, count, PLAIN_ROWS, 20, temperature=temperature)
        points.append(peers.fast_bleu([text.split() or [""] for text in texts], references))
        model.nll(tokens)
    plain.chart(points, bench.new())


def plain_sweep(bench):
    import plain

    run = qdgan.load(bench.run())
    test = run.held_out.test
    return lambda: plain_curve(
        bench, *plain.load(run.path), test, run.tokenizer.encode(test), bench.count // 10
    )


def measured(bench):
    temperatures = [0.5 + step / (bench.count // 500) for step in range(bench.count // 500)]
    return qdgan.sweep([bench.run()], bench.folder / "measured", temperatures=temperatures, n=50)


def report(bench):
    from qdgan.report import write_report

    return partial(write_report, measured(bench), bench.new())


def plain_report(bench):
    """As many charts as the page has, each a plain line with matplotlib's defaults."""
    import plain

    (curve,), page = measured(bench).curves, bench.folder / "measured" / "report.html"
    points = [(point.position, point.scores["length"].value) for point in curve.points]
    charts = page.read_text(encoding="utf-8").count("<svg")
    return lambda: deque((plain.chart(points, bench.new()) for _ in range(charts)), maxlen=0)


def ratings(bench):
    study = ["rate", bench.file(), "--study", bench.new(), "-n", bench.count // 10]
    return study, [("rating", {"rater": "simulated", "place": 0, "slot": 0, "rating": 3})]


def grid(bench):
    (bench.folder / "fifth.txt").write_text("\n".join(bench.lines()[::5]), encoding="utf-8")
    settings = [f"{key} = {value!r}" for key, value in bench.settings().items()]
    lines = [
        'data = "fifth.txt"',
        f"seeds = {SEEDS}",
        "[sweep]",
        f"temperatures = {TEMPERATURES}",
        "[systems.mle]",
    ]
    (path := bench.folder / "grid.toml").write_text("\n".join(lines + settings), encoding="utf-8")
    return path


def experiment(bench):
    start = qdgan.experiment
    return lambda: start(bench.folder / "grid.toml", bench.new())


def plain_experiment(bench):
    import generators
    import plain

    def work():
        for seed in SEEDS:
            start = generators.trainer(
                bench.folder / "fifth.txt", bench.new(), **bench.settings(method="mle", seed=seed)
            )
            model, job = plain.like(start.generator), start.job
            deque(plain.steps(model, job.train, job.settings), maxlen=0)
            model.nll(job.valid)
            test = job.corpus.test
            plain_curve(bench, model, job.tokenizer.backend, test, job.tokenizer.encode(test), len(job.valid))

    return work


QUICK = {
    "sweep": Feature(
        lambda count: f"sweep {len(TEMPERATURES)} points of {count // 10:,} samples",
        SWEEP,
        plain_sweep,
        sweep,
        lambda bench: [
            *("sweep", bench.run(), "-n", bench.count // 10),
            *flags(out=bench.new(), temperatures=",".join(map(str, TEMPERATURES))),
        ],
        needs=Bench.run,
    ),
    "report": Feature(
        lambda count: f"report {count // 500} points", "matplotlib", plain_report, report, needs=Bench.run
    ),
    "experiment": Feature(
        lambda count: f"an experiment of {len(SEEDS)} seeds on {count // 5:,} texts",
        SWEEP,
        plain_experiment,
        experiment,
        lambda bench: ["experiment", grid(bench), "--out", bench.new()],
        needs=grid,
    ),
    "rate": Feature(lambda count: f"save a rating, {count // 10:,} pages", "the target", 0.1, web=ratings),
}
