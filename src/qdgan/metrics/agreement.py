"""Whether a reply's reasons agree with its verdict, as judged by a model."""

from dataclasses import replace

import numpy as np

from qdgan.errors import InputError
from qdgan.metrics.classifier import Classifier
from qdgan.metrics.corpus import Corpus, Request
from qdgan.metrics.intervals import Estimate, share
from qdgan.metrics.verdicts import STATED, verdict

BLAMING = ("YTA", "ESH")
FEWEST_EXAMPLES = 50  # of each side
STRENGTH = 3.0


def agreement(request: Request) -> Estimate:
    """The judge learns from the references whether reasons blame the poster, with the verdicts struck out."""
    judge = request.references.cached("judge", lambda: _judge(request.references))
    rows, reasons, blames = _stated(request.texts)
    if not rows:
        raise InputError("No text states a verdict, so verdict-agreement has nothing to judge. Leave it out.")
    agrees = judge.scores(reasons).argmax(1) == blames
    each = np.full(len(request.texts), np.nan)
    each[rows] = agrees
    signature = request.signature(judge="a linear model of the references", judged=len(rows))
    return replace(share(agrees, signature), per_text=each)


def _judge(references: Corpus) -> Classifier:
    _, reasons, blames = _stated(references)
    if min(sum(blames), len(blames) - sum(blames)) < FEWEST_EXAMPLES:
        raise InputError(
            f"verdict-agreement learns from references that state a verdict, and needs {FEWEST_EXAMPLES} "
            "that blame the poster and as many that do not. Give the training replies as references."
        )
    examples = sorted(zip(reasons, blames, strict=True))  # so that their order changes nothing
    return Classifier.fit(
        [text for text, _ in examples], np.array([blame for _, blame in examples]), STRENGTH
    )


def _stated(corpus: Corpus) -> tuple[list[int], list[str], list[int]]:
    """The rows that state a verdict, the rest of their words, and whether the verdict blames the poster."""
    stated = {row: found for row, text in enumerate(corpus.texts) if (found := verdict(text))}
    reasons = [STATED.sub(" ", corpus.texts[row]) for row in stated]
    return list(stated), reasons, [int(found in BLAMING) for found in stated.values()]
