"""The comparisons, on curves whose answers can be worked out by hand."""

import pytest
from scipy import stats

from qdgan.evaluation.comparison import family_frontiers, tables
from qdgan.evaluation.curves import Point
from qdgan.evaluation.frontier import trade_off
from qdgan.evaluation.seeds import Findings, Trial, over_seeds
from qdgan.metrics import Score


def point(temperature, names, values):
    scores = {name: Score(value, None, None, "") for name, value in zip(names, values, strict=True)}
    return Point(temperature, scores, [], 10, temperature)


def findings(names, real, curves):
    """`curves` has each system's and seed's rows, of a temperature and the values of `names`."""
    trials = []
    for (system, seed), rows in curves.items():
        family, _, pi = system.partition("=")
        points = {"temperature": [point(row[0], names, row[1:]) for row in rows]}
        pi = float(pi) if pi else None
        trials.append(Trial(system, family, "mle", seed, "", family, pi, "done", curves=points))
    return Findings("", "test", trials, point(None, names, real), {}, None, [])


def test_the_interval_is_students():
    values = [1.0, 1.4, 2.1]
    mean = over_seeds(values)
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert over_seeds([2.0]) == Score(2.0, None, None, "")


def test_each_seed_is_read_at_real_diversity_against_its_own_baseline():
    at_real, best = tables(
        findings(
            ["bleu-5", "self-bleu-5", "length", "fbd"],
            [0.6, 0.5, 11, 1],
            {
                ("mle", 0): [(0.8, 0.5, 0.7, 8, 6), (1, 0.3, 0.3, 12, 5)],
                ("mle", 1): [(0.8, 0.6, 0.7, 8, 3), (1, 0.4, 0.3, 12, 4)],
                ("pi", 0): [(0.8, 0.8, 0.8, 8, 4), (1, 0.4, 0.4, 12, 7)],
                ("pi", 1): [(0.8, 0.9, 0.9, 8, 4), (1, 0.8, 0.6, 12, 4.5)],  # never as varied as real text
                ("pi", 2): [(0.8, 0.6, 0.5, 8, 4), (1, 0.4, 0.4, 12, 9)],  # a seed that the baseline lacks
            },
        )
    )
    mle, pi = at_real.rows
    assert mle.values("bleu-5") == pytest.approx({0: 0.4, 1: 0.5})
    assert (mle.baseline, mle.values("gap closed")) == (None, {})
    assert pi.values("gap closed") == pytest.approx({0: 0.1 / 0.2, 2: 0.15 / 0.15})
    assert (pi.by_seed[0]["length"], pi.by_seed[0]["position"]) == pytest.approx((11, 0.95))
    assert best.rows[1].values("gap closed") == pytest.approx({0: 1 / 4, 1: -1 / 2, 2: 0})


def test_no_gap_is_closed_where_the_baseline_passes_real_text():
    curves = {(name, 0): [(0.8, 0.9 + up, 0.7), (1, 0.7 + up, 0.3)] for name, up in (("mle", 0), ("pi", 0.1))}
    pi = tables(findings(["bleu-5", "self-bleu-5"], [0.6, 0.5], curves))[0].rows[1]
    assert (pi.values("bleu-5 change"), pi.values("gap closed")) == (pytest.approx({0: 0.1}), {})


def oracle(shift):
    rows = [(0.5, 6, 8.4, 2), (1, 9, 7.4, 3), (1.5, 11, 9.4, 5)]
    curves = {
        (name, 0): [(t, quality - gain, nll + shift, kl) for t, quality, nll, kl in rows]
        for name, gain in (("mle", 0), ("pi", 0.3))
    }
    return tables(findings(["nll-oracle", "nll-test", "reverse-kl"], [5.7, 5.7, 0], curves))


def test_an_oracle_is_read_on_the_cool_branch():
    found = oracle(0)
    assert [table.title.split()[-1] for table in found] == ["7.5", "7.7", "7.9", "8.1", "8.3"]
    figures = found[2].rows[1].by_seed[0]
    assert [figures[name] for name in found[2].figures] == pytest.approx([7.2, -0.3, 2.5, 0, 0.75])


def test_another_oracle_gets_levels_that_its_curves_reach():
    changes = [table.rows[1].values("nll-oracle change") for table in oracle(-4)]
    assert changes == [pytest.approx({0: -0.3})] * 5


def test_the_frontier_takes_the_best_of_each_pi():
    found = findings(
        ["bleu-5", "self-bleu-5"],
        [0.6, 0.5],
        {
            ("mle", 0): [(0.8, 0.99, 0.1), (1, 0.98, 0.05)],
            ("pi=0", 0): [(0.8, 0.5, 0.8), (1, 0.3, 0.3)],
            ("pi=0.5", 0): [(0.8, 0.7, 0.7), (1, 0.2, 0.4)],
        },
    )
    sweep = found.means()
    mle, front = (c for c in family_frontiers(found, sweep, *trade_off(sweep)).curves if c.points)
    assert mle == sweep.curves[0]
    assert [point.scores["bleu-5"].value for point in front.points] == [0.7, 0.3]
