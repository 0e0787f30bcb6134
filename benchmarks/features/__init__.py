"""What `everything.py` times. Each side prepares in a fresh process, and returns the call to time.

Libraries are imported inside the sides, so that each has only its own in its time and memory.
"""

from features import comparing, data, generating, scoring, training
from features.bench import Feature

HELP = {
    "help": Feature("--help".format, "the target", 0.3, command=lambda _: ["--help"]),
    "train-help": Feature("train --help".format, "the target", 0.3, command=lambda _: ["train", "--help"]),
}
QUICK = HELP | data.QUICK | training.QUICK | generating.QUICK | scoring.QUICK | comparing.QUICK
# These download a model, or have their peer in `adversarial.py`.
SLOW = training.SLOW | generating.SLOW | scoring.SLOW
