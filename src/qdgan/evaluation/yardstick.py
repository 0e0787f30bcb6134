"""Score a run's samples, and real text, against the same held-out texts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from qdgan.data.fingerprints import among, fingerprints
from qdgan.data.tokens import Tokens
from qdgan.decoding.options import Decoding
from qdgan.decoding.sampling import Sampler
from qdgan.evaluation.curves import Point
from qdgan.metrics import References, Score, mean_score, needs_pairs, score, share_score
from qdgan.runs import Run

Nats = NDArray[np.float64]
Split = Literal["valid", "test"]

# The metrics that need a run, and whether each is a figure of the test texts or of the samples.
OF_TEST_TEXTS = ("nll-test", "forward-kl")
OF_SAMPLES = ("nll-oracle", "entropy", "reverse-kl")
NEED_ORACLE = ("nll-oracle", "forward-kl", "reverse-kl")
SHOWN = 8  # samples at each point


def held_out_columns(run: Run, split: Split) -> list[list[str]]:
    """The texts, their prompts and their verdicts. The last two may be empty."""
    held_out = run.held_out
    return [getattr(held_out, split), held_out.prompts.get(split, []), held_out.verdicts.get(split, [])]


class Yardstick:
    """One run's measurements. `references` is shared between runs, so that it is prepared once.

    With the `split` "valid", the validation texts take the place of the test texts throughout.
    """

    def __init__(
        self,
        run: Run,
        references: References,
        temperatures: Sequence[float],
        metrics: Sequence[str],
        tokenizer: str,
        models: Mapping[str, str] | None,
        samples: int,
        split: Split = "test",
    ) -> None:
        self.test_columns = held_out_columns(run, split)
        if run.generator.shape.source is not None:  # too slow for more test texts than samples
            rows = np.random.default_rng(0).permutation(len(self.test_columns[0]))[:samples]
            self.test_columns = [
                [column[row] for row in rows] if column else [] for column in self.test_columns
            ]
        self.run, self.references, self.metrics = run, references, metrics
        self.temperatures, self.tokenizer, self.models = temperatures, tokenizer, models
        of_texts = [name for name in metrics if name not in (*OF_TEST_TEXTS, *OF_SAMPLES, "novelty")]
        self.of_pairs = [name for name in of_texts if needs_pairs([name])]
        self.of_sets = [name for name in of_texts if name not in self.of_pairs]

    @cached_property
    def test(self) -> Tokens:
        texts, prompts, verdicts = self.test_columns
        tokens = self.run.prompting.texts(texts, verdicts).cut(self.run.settings["max_length"] + 1)
        return self.run.prompting.attach(tokens, prompts, verdicts, "test")

    @cached_property
    def generator_on_test(self) -> dict[float, Nats]:
        return dict(
            zip(self.temperatures, self.run.generator.nll_at(self.test, self.temperatures), strict=True)
        )

    @cached_property
    def oracle_on_test(self) -> Nats:
        assert self.run.oracle is not None
        return self.run.oracle.nll(self.test)

    def generated(self, count: int, decoding: Decoding, position: float, seed: int) -> tuple[Point, int]:
        """The point of `count` samples, and how many of them reached the length limit."""
        run, sampler = self.run, Sampler(self.run.generator, decoding, np.random.default_rng(seed))
        drawn = sampler.draw(
            count, self.test.take(np.arange(count) % len(self.test)).cut(0) if run.replies else None
        )
        texts = [text.strip() for text in run.tokenizer.decode(drawn.tokens)]
        nats = {}
        if decoding.beams == 1:  # or else a text's probability is a sum over every beam that lost
            nats["entropy"] = drawn.nll_once_accepted()
        if self._wants("nll-oracle", "reverse-kl") and run.oracle is not None:
            nats["nll-oracle"] = run.oracle.nll(drawn.tokens)
            if "entropy" in nats:
                nats["reverse-kl"] = nats["nll-oracle"] - nats["entropy"]
        if self._wants(*OF_TEST_TEXTS) and decoding.only_tempers(run.generator.shape.vocabulary):
            nats["nll-test"] = self.generator_on_test[decoding.temperature]
            if self._wants("forward-kl"):
                nats["forward-kl"] = nats["nll-test"] - self.oracle_on_test
        scores = self._of_texts(texts) | self._of_pairs(sampler, texts)
        for name, values in nats.items():
            scores[name] = self._per_token(name, values, self.test if name in OF_TEST_TEXTS else drawn.tokens)
        return self._point(scores, texts, decoding.temperature, position), int(drawn.cut.sum())

    def real(self, count: int, training: list[str] | None = None) -> Point:
        """Validation texts in the place of samples, or `training` texts where those are the references.

        The oracle's figures are those of a perfect generator.
        """
        valid, texts = (
            [own[i] for i in np.random.default_rng(0).permutation(len(own))[:count]]
            for own in (self.run.held_out.valid, training or self.run.held_out.valid)
        )
        scores = self._of_texts(texts) | {"novelty": self._novelty(valid)}  # no training text is new
        if self.run.oracle is not None:
            for name in (*OF_TEST_TEXTS, *OF_SAMPLES):
                scores[name] = self._per_token(
                    name, self.oracle_on_test * (not name.endswith("-kl")), self.test
                )
        return self._point(scores, texts, None, None)

    def _wants(self, *names: str) -> bool:
        return any(name in self.metrics for name in names)

    def _score(self, texts: list[str], references: References, names: list[str]) -> dict[str, Score]:
        return score(texts, references, names, tokenizer=self.tokenizer, models=self.models)

    def _of_texts(self, texts: list[str]) -> dict[str, Score]:
        return self._score(texts, self.references, self.of_sets) | {"novelty": self._novelty(texts)}

    def _novelty(self, texts: list[str]) -> Score:
        new = ~among(fingerprints(texts), self.run.fingerprints)
        return share_score(new, f"novelty|against:training texts|texts:{len(texts)}")

    def _of_pairs(self, sampler: Sampler, texts: list[str]) -> dict[str, Score]:
        """Replies against the real ones. Or, given the first half of each test text, the second halves."""
        if not self.of_pairs:
            return {}
        if self.run.replies:
            real, _, labels = self.test_columns
            replies = self.references.cached(("replies", *real), lambda: References(real, labels or None))
            return self._score(texts[: len(real)], replies, self.of_pairs)
        halves = self.test.cut(self.test.lengths // 2)
        completed = sampler.draw(len(halves), halves).tokens
        written, real = (self.run.tokenizer.decode(t, skip=halves.lengths) for t in (completed, self.test))
        # Shared like the whole references, since they hold the word vectors.
        prepared = self.references.cached(("second halves", *real), lambda: References(real))
        return self._score(written, prepared, self.of_pairs)

    def _per_token(self, name: str, nats: Nats, texts: Tokens) -> Score:
        kind = "numbers" if self.run.oracle is not None else self.run.settings["tokenizer"]
        signature = f"{name}|tokenizer:{kind}|vocabulary:{self.run.tokenizer.size}|texts:{len(texts)}"
        return mean_score(nats / texts.lengths, signature, texts.lengths)

    def _point(
        self, scores: dict[str, Score], texts: list[str], temperature: float | None, position: float | None
    ) -> Point:
        wanted = {name: scores[name] for name in self.metrics if name in scores}
        return Point(temperature, wanted, texts[:SHOWN], len(texts), position)
