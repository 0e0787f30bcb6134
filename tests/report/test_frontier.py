import math
import random

import pytest

from qdgan.evaluation.advice import recommend, recommendation
from qdgan.evaluation.frontier import frontier, settings, trade_off


def text(bleu, self_bleu, novelty=1.0, length=10.0):
    return {"bleu-5": bleu, "self-bleu-5": self_bleu, "novelty": novelty, "length": length}


def choice(sweep):
    setting = recommendation(sweep).setting
    return setting.curve.run, setting.point.temperature


def test_the_frontier_is_what_nothing_dominates(sweep_of):
    rng = random.Random(0)
    runs = {run: {t: text(rng.randrange(12), rng.randrange(12)) for t in range(1, 12)} for run in "abc"}
    sweep = sweep_of(runs)
    quality, diversity = trade_off(sweep)

    def merits(some):
        return [(quality.merit(s.point), diversity.merit(s.point)) for s in some]

    every = set(merits(settings(sweep)))
    undominated = [p for p in every if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in every)]
    assert merits(frontier(sweep, quality, diversity)) == sorted(undominated)


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ("bleu-2 bleu-5 self-bleu-2 self-bleu-5 nll-test", ["bleu-5", "self-bleu-5"]),
        ("nll-oracle bleu-5 self-bleu-5 nll-test entropy", ["nll-oracle", "nll-test"]),
        ("lm-score distinct-2", ["lm-score", "distinct-2"]),
        ("self-bleu-5 length", []),
    ],
)
def test_axes_follow_the_metrics(sweep_of, metrics, expected):
    sweep = sweep_of({"mle": {1.0: dict.fromkeys(metrics.split(), 0.5)}})
    assert [axis.name for axis in trade_off(sweep) or []] == expected


def test_best_quality_among_the_varied(sweep_of):
    sweep = sweep_of(
        {
            "mle": {0.8: text(0.35, 0.36), 1.0: text(0.20, 0.22)},
            "sharp": {0.8: text(0.50, 0.45), 1.0: text(0.31, 0.26), 1.2: text(0.2, 0.17)},
        }
    )
    assert recommend(sweep) == (
        "Use run 'sharp' at temperature 1: it has the best quality (bleu-5 0.310, real text 0.300) "
        "of the settings that are at least as varied as real text."
    )


@pytest.mark.parametrize("flaw", [{"novelty": 0.5}, {"length": 7.0}, {"length": 13.0}])
def test_flattered_points_are_passed_over(sweep_of, flaw):
    sweep = sweep_of({"honest": {1.0: text(0.2, 0.2)}, "flattered": {1.0: text(0.4, 0.2, **flaw)}})
    assert choice(sweep) == ("honest", 1.0)
    assert "leaving aside" in recommend(sweep)


def test_when_every_point_is_flawed_copying_loses_and_the_flaw_is_named(sweep_of):
    sweep = sweep_of({"short": {1.0: text(0.2, 0.2, length=6)}, "copies": {1.0: text(0.4, 0.2, novelty=0.1)}})
    assert choice(sweep) == ("short", 1.0)
    assert "average 6.0 tokens, against 10.0" in recommend(sweep)


def test_when_nothing_is_varied_enough_the_sentence_says_so(sweep_of):
    sweep = sweep_of({"mle": {0.5: text(0.6, 0.8), 0.7: text(0.5, 0.6)}})
    assert choice(sweep) == ("mle", 0.7)
    assert "no setting is as varied as real text" in recommend(sweep)


@pytest.mark.parametrize(("margin", "tie"), [(0.005, True), (0.001, False), (None, False)])
def test_a_lead_within_the_intervals_is_not_a_win(sweep_of, margin, tie):
    sweep = sweep_of({"mle": {1.0: text(0.279, 0.26)}, "sharp": {1.0: text(0.287, 0.26)}}, margin=margin)
    assert choice(sweep) == ("sharp", 1.0)
    assert ("run 'mle' at temperature 1 is not measurably worse" in recommend(sweep)) == tie


def test_a_lucky_temperature_step_on_the_same_curve_is_not_a_win(sweep_of):
    sweep = sweep_of({"mle": {0.9: text(0.3, 0.3), 1.0: text(0.2, 0.2)}, "sharp": {1.0: text(0.26, 0.26)}})
    assert choice(sweep) == ("sharp", 1.0)
    assert "run 'mle' between temperatures 0.9 and 1 is not measurably worse" in recommend(sweep)


def test_another_dial_is_named_by_its_options_and_must_beat_temperature(sweep_of):
    cooled = {0.9: text(0.3, 0.3), 1.0: text(0.2, 0.2)}
    for bleu, tie in [(0.26, True), (0.29, False)]:
        sentence = recommend(sweep_of({"mle": cooled, ("mle", "top-k"): {20: text(bleu, 0.26)}}))
        assert sentence.startswith("Use run 'mle' with --top-k 20 --temperature 1: ")
        assert ("run 'mle' between temperatures 0.9 and 1 is not measurably worse" in sentence) == tie


def test_a_run_does_not_tie_with_its_own_dial_at_rest(sweep_of):
    sentence = recommend(sweep_of({"mle": {1.0: text(0.2, 0.2)}, ("mle", "beams"): {1: text(0.2, 0.2)}}))
    assert sentence.startswith("Use run 'mle' at temperature 1: ")
    assert "measurably" not in sentence


def test_the_oracle_takes_the_smallest_sum_of_divergences(sweep_of):
    def kl(forward, reverse):
        return {"forward-kl": forward, "reverse-kl": reverse}

    runs = {"mle": {0.7: kl(1.9, 1.5), 1.0: kl(1.6, 2.0)}, "sharp": {0.7: kl(2.5, 1.2), 0.9: kl(1.7, 1.6)}}
    sweep = sweep_of(runs, real=kl(0, 0))
    assert choice(sweep) == ("sharp", 0.9)
    assert "forward-kl + reverse-kl 3.300" in recommend(sweep)


@pytest.mark.parametrize(("metric", "best"), [("mauve", 1.0), ("fbd", 0.7), ("nll-test", 0.7)])
def test_one_measure_of_closeness_is_enough(sweep_of, metric, best):
    assert choice(sweep_of({"mle": {0.7: {metric: 0.2}, 1.0: {metric: 0.8}}}, real={})) == ("mle", best)


def test_quality_alone_recommends_nothing(sweep_of):
    sweep = sweep_of({"mle": {0.5: {"bleu-5": 0.9}, 1.0: {"bleu-5": 0.3}}})
    assert recommendation(sweep).setting is None
    assert "--metrics" in recommend(sweep)


def test_figures_that_are_not_finite_never_win(sweep_of):
    points = {0.5: text(math.nan, 0.1), 0.7: text(math.inf, 0.1), 1.0: text(0.2, 0.2)}
    assert choice(sweep_of({"mle": points})) == ("mle", 1.0)
