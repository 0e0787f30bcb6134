# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["gensim>=4.4", "pot"]
# ///
"""gensim's WMD. It has no build for our Python, so `uv run --script` gives it an older one.

Each line of input is a job in JSON: `vectors`, a GloVe file; `texts` and `references`; and any files to
`save` it as. Each line of output has the `distances`, and the seconds of `reading` and `measuring`.
"""

import json
import logging
import sys
from time import perf_counter

from gensim.models import KeyedVectors

logging.getLogger("gensim").setLevel(logging.ERROR)
for job in map(json.loads, sys.stdin):
    start = perf_counter()
    vectors = KeyedVectors.load_word2vec_format(job["vectors"], no_header=True)
    read = perf_counter()
    pairs = zip(job["texts"], job["references"], strict=True)
    distances = [float(vectors.wmdistance(a.split(), b.split())) for a, b in pairs]
    seconds = {"reading": read - start, "measuring": perf_counter() - read}
    for path in job.get("save", []):
        vectors.save_word2vec_format(path, binary=".bin" in path)
    print(json.dumps({"distances": distances, **seconds}), flush=True)
