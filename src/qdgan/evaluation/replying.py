"""Score a run's replies to held-out prompts, as in ADRAGGAN's tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from qdgan.evaluation.yardstick import Split, held_out_columns
from qdgan.metrics import References, Score, compare, needs_pairs, score
from qdgan.runs import Run

MARGIN = "margin"  # one fixed reply overlaps the real ones well, but has no margin
USUAL_METRICS = ["corpus-bleu", "rouge-1", "wmd", "self-bleu-4", MARGIN, "length"]


class Posts:
    """Held-out prompts and their real replies: all, or `limit` spread evenly through them."""

    def __init__(self, run: Run, split: Split, limit: int | None = None) -> None:
        columns = held_out_columns(run, split)
        count = len(columns[0])
        rows = np.linspace(0, count - 1, min(count, limit or count)).astype(int)
        self.replies, self.prompts, verdicts = ([own[row] for row in rows if own] for own in columns)
        self.references = References(self.replies, verdicts or None)

    def scores(self, texts: list[str], metrics: Sequence[str], models: Mapping[str, str]) -> dict[str, Score]:
        scores = score(texts, self.references, [name for name in metrics if name != MARGIN], models=models)
        if MARGIN in metrics:
            shuffled = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))]
            scores[MARGIN] = compare(shuffled, texts, self.references, ["rouge-1"])["rouge-1"].difference
        return scores

    def real(self, metrics: Sequence[str], models: Mapping[str, str]) -> dict[str, Score]:
        """Without the figures that would compare each real reply with itself."""
        alone = [name for name in metrics if name != MARGIN and not needs_pairs([name])]
        return self.scores(self.replies, alone, models)
