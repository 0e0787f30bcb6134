import csv
import math
import re
from html.parser import HTMLParser

import matplotlib
import pytest

from qdgan.evaluation.advice import recommend
from qdgan.report import write_report

POINTS = {
    t: {"bleu-5": 1.3 - t, "self-bleu-5": 1.25 - t, "novelty": 1.0}
    for t in (0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2)
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source = path.read_text(encoding="utf-8")
        self.elements, self.text = [], ""
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attrs for tag, attrs in self.elements if tag == wanted]


@pytest.fixture
def report(tmp_path):
    def write(sweep):
        write_report(sweep, tmp_path / "out")
        with (tmp_path / "out/points.csv").open(encoding="utf-8", newline="") as file:
            return Page(tmp_path / "out/report.html"), list(csv.reader(file))

    return write


def test_points_has_a_row_for_each_run_and_temperature(sweep_of, report):
    _, rows = report(
        sweep_of({"mle": {0.7: {"bleu-5": 1 / 3}, 1.0: {"bleu-5": 0.2}}, "b": {1.0: {"fbd": 4.0}}})
    )
    assert rows == [
        ["run", "method", "pi", "temperature", "bleu-5", "fbd"],
        ["mle", "mle", "", "0.7", repr(1 / 3), ""],
        ["mle", "mle", "", "1.0", "0.2", ""],
        ["b", "pi", "0.9", "1.0", "", "4.0"],
    ]


def test_the_page_is_complete_and_needs_nothing_else(sweep_of, report):
    sweep = sweep_of({"mle": POINTS, "sharp": POINTS})
    page, _ = report(sweep)
    assert page.text.index(recommend(sweep)) < page.text.index("The trade-off")
    for expected in ["a dog runs at 0.6", "a dog runs at None", "self-bleu-5|v1", "0.295 to 0.305", "2 of 3"]:
        assert expected in page.text
    assert sweep.notes[0] in page.text
    assert "<td>6.0 s</td>" in page.source  # the log's seconds are a running total
    assert len(page.all("svg")) == 2 + 3 + 2  # the trade-off and its close-up, the metrics, training
    assert sum("hidden" not in card for card in page.all("article")) == 3  # both runs and real text

    assert not re.search(r"https?:|@import|\bsrc=", page.source)
    ids = [attrs["id"] for _, attrs in page.elements if "id" in attrs]
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', page.source)) <= set(ids)


def test_further_curves_get_columns_sliders_and_charts(sweep_of, report):
    beams, top_k = {4: POINTS[0.6], 1: POINTS[1.0]}, {5: POINTS[0.7], 50: POINTS[1.2] | {"bleu-5": 0.9}}
    page, rows = report(
        sweep_of({"mle": {1.0: POINTS[1.0]}, ("mle", "top-k"): top_k, ("mle", "beams"): beams})
    )
    assert [row[3:7] for row in rows] == [
        ["temperature", "curve", "top-k", "beams"],
        ["1.0", "temperature", "", ""],
        ["1.0", "top-k", "5", ""],
        ["1.0", "top-k", "50", ""],
        ["1.0", "beams", "", "4"],
        ["1.0", "beams", "", "1"],
    ]
    sliders = {slider["id"]: slider["data-positions"].split() for slider in page.all("input")}
    assert sliders == {"temperature": ["1"], "top-k": ["5", "50"], "beams": ["4", "1"]}
    assert {(spot["data-dial"], int(spot["data-step"])) for spot in page.all("circle")} == {
        (dial, step) for dial, positions in sliders.items() for step in range(len(positions))
    }
    assert {div["data-panel"] for div in page.all("div") if "data-panel" in div and "hidden" not in div} == {
        "top-k"
    }
    assert "bleu-5 against beams" in page.source
    assert page.text.count("2 of 3") == 1  # the run was trained once
    ids = [attrs["id"] for _, attrs in page.elements if "id" in attrs]
    assert len(ids) == len(set(ids))


def test_an_adversarial_run_shows_its_figures_and_its_collapse(sweep_of, report):
    log = [
        {"epoch": 1, "seconds": 1, "kept": True, "valid-nll": 3, "entropy": 3, "discriminator-accuracy": 0.7},
        {"epoch": 2, "seconds": 2, "kept": True, "valid-nll": 4, "reward-mean": 0.4},
        {"epoch": 3, "seconds": 3, "kept": False, "valid-nll": 9, "entropy": 0.1, "collapsed": "one <text>"},
    ]
    page, _ = report(sweep_of({"gan": {1.0: POINTS[1.0]}}, log=log))
    charted = re.findall(r"([\w-]+) against epoch", page.source)
    assert charted == ["valid-nll", "discriminator-accuracy", "reward-mean", "entropy"]
    for expected in ["gan collapsed in epoch 3: one <text>.", "weights from epoch 2", "last healthy epoch"]:
        assert expected in page.text
    page, _ = report(sweep_of({"mle": {1.0: POINTS[1.0]}}))
    assert "healthy" not in page.text


def test_up_and_right_is_better(sweep_of, report):
    page, _ = report(sweep_of({"mle": {t: POINTS[t] for t in (0.6, 1.2)}}))
    cold, warm = page.all("circle")
    assert float(cold["cx"]) < float(warm["cx"])
    assert float(cold["cy"]) < float(warm["cy"])


def test_names_and_samples_stay_text(sweep_of, report):
    names = ["<script>alert(1)</script>", "_唐诗 $\\bad{$", "=1+1", "-x", '"{{ 7 * 7 }}",']
    sample = "<img src=x> &amp; </li>"
    page, rows = report(sweep_of({name: {1.0: POINTS[1.0]} for name in names}, samples=[sample]))
    for text in [*names, sample]:
        assert text in page.text
    assert len(page.all("script")) == 1
    assert not page.all("img")
    assert [row[0] for row in rows[1:]] == [names[0], names[1], "'=1+1", "'-x", names[4]]


@pytest.mark.parametrize(
    "points",
    [
        {1.0: {"bleu-5": 0.3, "self-bleu-5": 0.2}},
        {0.7: {"length": 9.0}, 1.0: {"length": 9.0}},
        {0.7: {"a-new-metric": 1.0, "mauve": math.nan}, 1.0: {"a-new-metric": 2.0, "mauve": 0.5}},
        POINTS | {0.6: {"bleu-5": math.nan, "self-bleu-5": math.inf}, 0.9: {}},
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_sweep_gets_a_page(sweep_of, report, points):
    sweep = sweep_of({"mle": points}, real={}, margin=None, samples=[], log=[])
    page, rows = report(sweep)
    assert recommend(sweep) in page.text
    assert len(rows) == 1 + len(points)
    assert not re.search(r"\b(nan|inf|None)\b", page.source)


def test_the_page_is_the_same_whatever_matplotlib_settings_the_user_has(sweep_of, report):
    sweep = sweep_of({"mle": {1.0: POINTS[1.0]}}, log=[])
    first, _ = report(sweep)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        second, _ = report(sweep)
    assert first.source == second.source
