"""Top-k, top-p, beams and rejection, against plain versions on a few tokens."""

from collections import Counter, defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
import torch

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.decoding import candidates, loop, rejection
from qdgan.decoding.beams import search
from qdgan.decoding.options import Decoding
from qdgan.decoding.sampling import Sampler, sample
from qdgan.decoding.truncation import truncate, truncate_by_sorting

DIALS = [{"top_k": 3}, {"top_p": 0.8}, {"beams": 3}, {"accept": 0.3}]
DIALS.append({name: value for dial in DIALS for name, value in dial.items()})


def rows_of(tokens):
    return [tuple(row.tolist()) for row in np.split(tokens.ids, tokens.starts[1:])]


def draw(generator, count, prefixes=None, seed=0, **dials):
    sampler = Sampler(generator, Decoding(**dials), np.random.default_rng(seed))
    return sampler.draw(count, prefixes and Tokens.of(prefixes))


@torch.no_grad()
def next_tokens(generator, text, temperature=1.0, top_k=None, top_p=1.0):
    """{token: probability} after `text`, the likeliest first."""
    batch = Batch.of(Tokens.of([(*text, 0)]), np.arange(1), generator.device)
    chances = (generator.output(generator.features(batch)[0, -1]).double() / temperature).softmax(0).tolist()
    ranked = sorted(range(len(chances)), key=lambda token: -chances[token])[:top_k]
    goal, kept = top_p * sum(chances[token] for token in ranked), {}
    for token in ranked:
        if sum(kept.values()) < goal:
            kept[token] = chances[token]
    return {token: chance / sum(kept.values()) for token, chance in kept.items()}


def every_text(generator, text=(), **dials):
    """{whole text: probability of what follows `text`}."""
    if len(text) == generator.shape.longest or generator.shape.end in text:
        return {text: 1.0}
    return {
        whole: chance * rest
        for token, chance in next_tokens(generator, text, **dials).items()
        for whole, rest in every_text(generator, (*text, token), **dials).items()
    }


def assert_frequencies(drawn, exact):
    seen = Counter(rows_of(drawn.tokens))
    assert set(seen) <= set(exact)
    expected = len(drawn.tokens) * np.array(list(exact.values()))
    assert (np.abs([seen[text] for text in exact] - expected) < 4.5 * np.sqrt(expected) + 2).all()


@pytest.mark.parametrize(
    "dials", [{"top_k": 2}, {"top_p": 0.7}, {"top_k": 3, "top_p": 0.8, "temperature": 1.7}]
)
def test_truncated_frequencies_and_likelihoods_are_exact(tiny, dials):
    generator = tiny(vocabulary=5, longest=3)
    exact, drawn = every_text(generator, **dials), draw(generator, 20_000, **dials)
    assert 1 < len(exact) < len(every_text(generator))
    assert_frequencies(drawn, exact)
    assert drawn.nll == pytest.approx(-np.log([exact[text] for text in rows_of(drawn.tokens)]), abs=1e-4)


@pytest.mark.parametrize("dials", [{"top_k": 1}, {"top_k": 1, "temperature": 1e6}, {"top_p": 1e-60}])
def test_keeping_one_token_is_greedy(tiny, dials):
    generator = tiny(end=None)
    assert set(rows_of(draw(generator, 20, **dials).tokens)) == set(every_text(generator, top_k=1))


@pytest.mark.parametrize(("top_k", "top_p"), [(1, 1), (40, 1), (999, 1), (1000, 0.3), (1000, 0.9), (50, 0.8)])
@pytest.mark.parametrize("ties", [False, True])
def test_the_compiled_truncation_equals_sorting(top_k, top_p, ties):
    logits = torch.randn(60, 1000, generator=torch.Generator().manual_seed(0))
    logits = logits * torch.linspace(0.1, 6, 60)[:, None] + torch.linspace(-90, 90, 60)[:, None]
    logits = logits.round() if ties else logits
    compiled, plain = logits.softmax(1), logits.softmax(1)
    truncate(logits, compiled, logits.amin(1), top_k, top_p)
    truncate_by_sorting(logits, plain, top_k, top_p)
    assert torch.equal(compiled, plain)


def test_sampled_beams_match_the_enumeration_of_every_draw(tiny):
    generator, exact = tiny(vocabulary=3, end=None, longest=2), defaultdict(float)
    first, whole = next_tokens(generator, ()), every_text(generator)
    for a, b, *seconds in product(range(3), repeat=6):  # two beams, then two candidates from each
        texts = list(zip((a, a, b, b), seconds, strict=True))
        chance = first[a] * first[b] * np.prod([whole[text] / first[text[0]] for text in texts])
        exact[max(texts, key=whole.get)] += chance
    assert_frequencies(draw(generator, 20_000, beams=2), exact)


def plain_search(generator, prefix, width):
    """Beam search over each beam's `width` likeliest tokens."""
    going, ended = [(prefix, 0.0)], []
    while going and len(going[0][0]) < generator.shape.longest:
        longer = [
            ((*text, token), total + np.log(chance))
            for text, total in going
            for token, chance in list(next_tokens(generator, text).items())[:width]
        ]
        kept = sorted(longer, key=lambda beam: -beam[1])[: width - len(ended)]
        going, ended = [b for b in kept if b[0][-1] != 0], ended + [b for b in kept if b[0][-1] == 0]
    return max(ended or going, key=lambda beam: beam[1] / (len(beam[0]) - len(prefix)))


@pytest.mark.parametrize("width", [2, 3, 4])
@torch.no_grad()
def test_the_search_equals_a_plain_one_on_texts_of_mixed_length(tiny, width):
    generator, prefixes = tiny(), [(), *product(range(1, 7)), (3, 1), (5, 2, 6), (1, 2, 3, 4, 5)]
    generator.output.bias[0] += 1.5

    def likeliest(features, beams, written):
        return generator.output(features).log_softmax(1).topk(width)[::-1]

    given = Batch.of(Tokens.of(prefixes), np.arange(len(prefixes)), generator.device)
    batch, log_probs = search(generator, given, width, likeliest)
    texts, totals = zip(*(plain_search(generator, prefix, width) for prefix in prefixes), strict=True)
    assert rows_of(batch.unpadded()) == list(texts)
    assert log_probs.sum(1).tolist() == pytest.approx(totals, abs=1e-4)
    assert len(set(map(len, texts))) > 1


def test_dials_at_their_ends_are_plain_sampling(tiny):
    generator = tiny()
    plain = sample(generator, 50, 0.9, np.random.default_rng(0))
    drawn = draw(generator, 50, temperature=0.9, top_k=7, top_p=1, beams=1, accept=1)
    assert rows_of(drawn.tokens) == rows_of(plain.tokens)


def test_rejection_keeps_the_likeliest_share_after_each_prefix_and_knows_its_entropy(tiny, monkeypatch):
    monkeypatch.setattr(rejection, "MOST_AT_ONCE", 3000)
    generator, prefixes = tiny(vocabulary=5, longest=4), [(), (2,)]
    sampler = Sampler(generator, Decoding(accept=0.4, temperature=2), np.random.default_rng(0))
    both = sampler.draw(16_000, Tokens.of(prefixes * 8000))
    for row, prefix in enumerate(prefixes):
        threshold = sampler.rejection.thresholds[np.array(prefix, np.int32).tobytes()] + rejection.ROUNDING
        passing = {
            text: chance
            for text, chance in every_text(generator, prefix, temperature=2).items()
            if -np.log(chance) / (len(text) - len(prefix)) <= threshold
        }
        share, drawn = sum(passing.values()), both.take(np.arange(row, 16_000, 2))
        assert share == pytest.approx(0.4, abs=0.1)
        exact = {text: chance / share for text, chance in passing.items()}
        assert_frequencies(drawn, exact)
        entropy = -sum(chance * np.log(chance) for chance in exact.values())
        assert drawn.nll_once_accepted().mean() == pytest.approx(entropy, abs=0.06)


@pytest.mark.parametrize(
    ("dial", "values"),
    [
        ("top_k", [20, 8, 3, 1]),
        ("top_p", [1, 0.8, 0.5, 0.2]),
        ("beams", [1, 2, 3]),
        ("accept", [1, 0.5, 0.1]),
    ],
)
@pytest.mark.parametrize("end", [0, None])
def test_each_dial_raises_the_likelihood(tiny, dial, values, end):
    generator = tiny(vocabulary=20, end=end)
    drawn = [draw(generator, 400, **{dial: value}).tokens for value in values]
    assert all(a > b for a, b in pairwise(generator.nll(t).sum() / len(t.ids) for t in drawn))


@pytest.mark.parametrize("dials", DIALS)
def test_texts_follow_their_prefixes_and_use_only_writable_tokens(tiny, dials):
    generator, prefixes = tiny(), [(), (4,), (2, 5, 1)] * 20
    with torch.no_grad():
        generator.output.bias[5] = 30
    generator.output.writable[5] = False
    texts = rows_of(draw(generator, 60, prefixes, **dials).tokens)
    for text, prefix in zip(texts, prefixes, strict=True):
        assert text[: len(prefix)] == prefix
        assert 5 not in text[len(prefix) :]
        assert 0 not in text[:-1]
        assert text[-1] == 0 or len(text) == 6


@pytest.mark.parametrize("dials", DIALS[:3])
def test_the_sizes_of_passes_and_blocks_change_no_text(tiny, monkeypatch, dials):
    generator = tiny()
    at_once = draw(generator, 30, **dials)
    monkeypatch.setattr(loop, "MOST_ROWS", 8)
    monkeypatch.setattr(candidates, "CPU_LOGITS_AT_ONCE", 20)
    assert rows_of(draw(generator, 30, **dials).tokens) == rows_of(at_once.tokens)
