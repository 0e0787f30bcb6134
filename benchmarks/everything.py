"""Every feature through Python, the command line and the web, beside its peer, with the worst ratio first.

python benchmarks/everything.py [--size small|usual|large] [--precision float32] [FEATURE...]

The sizes are 1,000, 10,000 and 100,000 texts of 20 words; --size may be repeated. Without names it times the
quick features, and with "all" the slow ones too. A ratio above 1 means that qdgan is faster.

Each side has a process of its own. Python's and the web's times leave out imports and start-up. A command's
time is that of the whole process, and so is its peer's.
"""

import argparse
import math
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from features import QUICK, SLOW
from features.bench import Bench
from timing import Timing, apart, command, corpora, peak_memory, timed

from qdgan.cli.tables import print_table
from qdgan.progress import hushed

SIZES = {"small": 1000, "usual": 10_000, "large": 100_000}
AGAIN_BELOW = 4  # seconds; a shorter call is repeated, since much of the first is loading code


class Cost(NamedTuple):
    seconds: float | None = None
    gigabytes: float | None = None


class Row(NamedTuple):
    name: str
    size: str
    through: str
    work: str
    ours: Cost
    theirs: Cost
    peer: str

    @property
    def ratio(self):
        return math.inf if self.theirs.seconds is None else self.theirs.seconds / self.ours.seconds


def best(work):
    """The seconds of its quickest call, and when its first call ended."""

    def seconds():
        whole, result = timed(work)
        return result.seconds if isinstance(result, Timing) else whole  # it may leave out loading a model

    first, ended = seconds(), time.time()
    return min(first, seconds()) if first < AGAIN_BELOW else first, ended


def side(prepare, bench, started):
    """The cost of the call, and that of the process up to the end of its first call."""
    with hushed():
        seconds, ended = best(prepare(bench))
    return Cost(seconds, peak_memory()), Cost(ended - started, peak_memory())


def whole_command(arguments):
    first = command(*arguments())
    return Cost(*(min(first, command(*arguments())) if first.seconds < AGAIN_BELOW else first))


def over_http(arguments, requests):
    from web import served

    with served(*arguments) as post:
        seconds, _ = best(lambda: [post(path, **body) for path, body in requests])
        return Cost(seconds, peak_memory(post.pid))


def race(name, feature, size, bench):
    feature.needs(bench)
    peer, call, process = feature.peer, *[Cost(None if callable(feature.theirs) else feature.theirs)] * 2
    if callable(feature.theirs):
        try:
            call, process = apart(side, feature.theirs, bench, time.time())
        except ModuleNotFoundError as error:
            peer = f'no {error.name}: pip install ".[bench]"'
    costs = {}
    if feature.python:
        costs["Python"] = apart(side, feature.python, bench, time.time())[0], call
    if feature.command:
        costs["command"] = whole_command(lambda: feature.command(bench)), process
    if feature.web and (asked := feature.web(bench)):
        costs["web"] = over_http(*asked), call
    return [
        Row(name, size, through, feature.work(bench.count), *both, peer) for through, both in costs.items()
    ]


def cells(row):
    figures = ("" if figure is None else f"{figure:.3g}" for figure in (*row.ours, *row.theirs))
    ratio = "" if row.ratio == math.inf else f"{row.ratio:.2f}x"
    against = f", against {row.peer}" if row.peer else ""
    return [row.name, row.size, row.through, ratio, *figures, row.work + against]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    known = f"quick: {' '.join(QUICK)}\nslow: {' '.join(SLOW)}"
    parser.add_argument("features", nargs="*", choices=[*QUICK, *SLOW, "all"], metavar="FEATURE", help=known)
    parser.add_argument("--size", action="append", choices=SIZES, help="usual by default")
    parser.add_argument("--precision", default="auto")
    arguments, features, rows = parser.parse_args(), QUICK | SLOW, []
    corpora()
    try:
        for size in arguments.size or ["usual"]:
            with TemporaryDirectory() as folder:
                bench = Bench(Path(folder), SIZES[size], arguments.precision)
                for name in features if "all" in arguments.features else arguments.features or QUICK:
                    seconds, found = timed(lambda n=name, s=size, b=bench: race(n, features[n], s, b))
                    print(f"{name}, {size}: measured in {seconds:.0f} s", file=sys.stderr)
                    rows += found
    finally:  # after Ctrl-C too
        header = [
            "feature",
            "size",
            "through",
            "ratio",
            "seconds",
            "GB",
            "peer's seconds",
            "peer's GB",
            "work",
        ]
        print_table(header, [cells(row) for row in sorted(rows, key=lambda row: row.ratio)])


if __name__ == "__main__":
    main()
