"""The playground and the rating study over HTTP, with the clients on the same machine.

python benchmarks/web.py [--seconds 60]

The run is an LSTM of size 32 on the demo's sentences. The ratings are simulated.
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
from timing import timed

import qdgan
from qdgan.data.grammar import sentences
from qdgan.progress import hushed

CLIENTS, SEEDS = 20, 200


@contextmanager
def served(*arguments):
    line = [sys.executable, "-m", "qdgan", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            seconds, address = timed(server.stdout.readline)
            print(f"qdgan {arguments[0]} starts in {seconds:.1f} s", file=sys.stderr)
            with httpx2.Client(base_url=address.strip(), trust_env=False, timeout=60) as client:

                def post(path, **body):
                    return client.post(f"/api/{path}", json=body).raise_for_status().json()

                post.pid = server.pid
                yield post
        finally:
            server.kill()


def milliseconds(name, work, times=100):
    seconds = [timed(work).seconds for _ in range(times)]
    print(f"{name}: median {1000 * np.median(seconds):.1f} ms, slowest {1000 * max(seconds):.1f} ms")
    return 1000 * max(seconds)


def crowd(name, work, seconds):
    """`work(number)` says whether its answer was right. An error ends the benchmark."""
    end, numbers = time.monotonic() + seconds, count()

    def client(_):
        return [timed(lambda: work(next(numbers))) for _ in iter(lambda: time.monotonic() < end, False)]

    with ThreadPoolExecutor(CLIENTS) as pool:
        waits, right = zip(
            *(turn for turns in pool.map(client, range(CLIENTS)) for turn in turns), strict=True
        )
    print(
        f"{CLIENTS} {name} for {seconds} s: {len(right):,} answers, {right.count(False)} wrong, "
        f"median {1000 * np.median(waits):.0f} ms"
    )
    return all(right)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    with TemporaryDirectory() as folder, hushed():
        run = qdgan.train(sentences(2000, seed=0), Path(folder) / "run", hidden=32)
        expected, many = [run.generate(20, seed=seed) for seed in range(SEEDS)], run.generate(10_000)
        milliseconds("20 samples from Python", lambda: run.generate(20))
        with served("serve", run.path) as post:
            met = milliseconds("20 samples, target 100 ms", lambda: post("generate", n=20)) < 100
            milliseconds("10,000 samples", lambda: post("generate", n=10_000), 5)
            milliseconds("Scoring 10,000 texts", lambda: post("score", texts=many, run="run"), 5)
            met &= crowd(
                "clients",
                lambda i: post("generate", n=20, seed=i % SEEDS)["texts"] == expected[i % SEEDS],
                seconds,
            )
        with served("rate", run.path, "--study", Path(folder) / "study") as post:

            def rate(i):
                where = {"rater": f"simulated {i // 60}", "place": i // 2 % 30}
                post("rating", **where, slot=i % 2, rating=i % 6)
                return post("page", **where)["ratings"][i % 2] == i % 6

            met &= crowd("raters", rate, seconds)
    sys.exit(not met)


if __name__ == "__main__":
    main()
