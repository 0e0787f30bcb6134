import numpy as np
import pytest
from scipy import stats

from qdgan.metrics import References, compare, mean_score, score, share_score

TRIALS = 400  # so a coverage of 95% is measured to about 1%


def assert_covers(scores, name, most=0.99):
    truth = np.mean([found.value for found in scores])
    assert 0.91 <= np.mean([found.low <= truth <= found.high for found in scores]) <= most, name


def generator(seed, sharpness):
    """A bigram language model with Zipf's law, whose texts share phrases and are sometimes equal."""
    rng = np.random.default_rng(seed)
    followers = np.random.default_rng(0).integers(0, 300, (300, 300))

    def sample(count):
        words = [np.zeros(count, int)]
        for _ in range(9):
            words.append(followers[words[-1], rng.zipf(sharpness, count) % 300])
        rows = zip(np.array(words[1:]).T.tolist(), rng.integers(4, 10, count), strict=True)
        return [" ".join(map(str, row[:length])) for row, length in rows]

    return sample


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 10, 1000])
def test_a_symmetric_mean_has_students_interval(count):
    values = np.linspace(-3, 1, count)
    result = mean_score(values, "")
    expected = stats.t.interval(0.95, count - 1, values.mean(), stats.sem(values))
    assert (result.low, result.high) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("true", [0, 1, 13, 40])
def test_a_share_has_wilsons_interval(true):
    result = share_score(np.arange(40) < true, "")
    expected = stats.binomtest(true, 40).proportion_ci(method="wilson")
    assert (result.low, result.high) == pytest.approx(expected, abs=3e-3)


def test_one_text_has_no_interval():
    assert {(found.low, found.high) for found in score(["a b"], ["a c"]).values()} == {(None, None)}
    assert compare(["a"], ["a b", "c"], metrics=["length"])["length"].difference.low is None


def test_a_weighted_mean_covers():
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 40, (TRIALS, 200))
    values = rng.gamma(4, 1 + weights / 20)
    scores = [mean_score(row, "", sizes) for row, sizes in zip(values, weights, strict=True)]
    assert scores[0].value == pytest.approx(np.average(values[0], weights=weights[0]))
    assert_covers(scores, "weighted mean")


def test_set_metrics_and_their_differences_cover():
    varied, narrow = generator(1, 1.4), generator(2, 2.0)
    references = References(varied(500))
    names = ["bleu-4", "self-bleu-4", "ms-jaccard-2", "distinct-2", "unique", "novelty", "length"]
    trials = [compare(varied(300), narrow(300), references, names) for _ in range(TRIALS)]
    for name in names:
        for part in ("a", "b", "difference"):
            assert_covers([getattr(trial[name], part) for trial in trials], f"{name} of {part}", most=0.995)


def test_paired_metrics_and_their_differences_cover():
    rng, sample = np.random.default_rng(0), generator(1, 1.4)

    def trial():
        verdicts = rng.choice(["NTA", "YTA", "NAH", "ESH"], 200, p=[0.4, 0.3, 0.2, 0.1])
        references = [f"{verdict} {text}" for verdict, text in zip(verdicts, sample(200), strict=True)]
        skill = rng.uniform(0.3, 0.9, 200)  # some prompts are hard for both systems

        def answers(bonus):
            return [
                " ".join(word if rng.random() < chance + bonus else "x" for word in text.split())
                for text, chance in zip(references, skill, strict=True)
            ]

        return compare(answers(0), answers(0.1), references, names)

    names = ["corpus-bleu", "rouge-2", "rouge-l", "verdict-accuracy", "verdict-f1"]
    trials = [trial() for _ in range(TRIALS)]
    for name in names:
        for part in ("a", "difference"):
            assert_covers([getattr(trial[name], part) for trial in trials], f"{name} of {part}")


def test_pairing_finds_a_small_steady_difference():
    short = ["word " * length for length in range(1, 100)]
    longer = [f"{text} more" for text in short]
    apart, paired = (
        compare(short, longer, None, ["length"], paired=p)["length"].difference for p in (False, True)
    )
    assert apart.low < 0 < apart.high
    assert (paired.low, paired.value, paired.high) == pytest.approx((1, 1, 1))
