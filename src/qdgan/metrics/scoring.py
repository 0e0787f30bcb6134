"""Score a set of texts, or compare two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module

from qdgan.errors import InputError, suggest
from qdgan.metrics.catalog import TOKENIZERS, check_metrics, default_metrics, find, needs_pairs
from qdgan.metrics.corpus import Corpus, References, Request
from qdgan.metrics.intervals import Estimate, Score, difference
from qdgan.progress import progress


@dataclass(frozen=True)
class Comparison:
    a: Score
    b: Score
    difference: Score  # b less a


def score(
    texts: Iterable[str],
    references: Iterable[str] | References | None = None,
    metrics: Iterable[str] | None = None,
    *,
    paired: bool = False,
    tokenizer: str = "words",
    models: Mapping[str, str] | None = None,
) -> dict[str, Score]:
    """Each metric's value, 95% interval and signature.

    With `paired`, or any metric that needs pairs, text i answers reference i. `models` replaces a metric's
    pretrained model, as in `{"mauve": "openai-community/gpt2-large", "wmd": "glove.6B.300d.txt"}`.
    """
    estimates = measure(texts, references, metrics, paired=paired, tokenizer=tokenizer, models=models)
    return {name: estimate.score for name, estimate in estimates.items()}


def measure(
    texts: Iterable[str],
    references: Iterable[str] | References | None = None,
    metrics: Iterable[str] | None = None,
    *,
    paired: bool = False,
    tokenizer: str = "words",
    models: Mapping[str, str] | None = None,
) -> dict[str, Estimate]:
    """As `score`, but each result holds the `.score` and, where the metric has them, values `.per_text`."""
    (requests,), _ = _plan([texts], references, metrics, paired, tokenizer, models)
    return _estimates(requests)


def compare(
    a: Iterable[str],
    b: Iterable[str],
    references: Iterable[str] | References | None = None,
    metrics: Iterable[str] | None = None,
    *,
    paired: bool = False,
    tokenizer: str = "words",
    models: Mapping[str, str] | None = None,
) -> dict[str, Comparison]:
    """The scores of two sets of texts, and `b` less `a` with its interval.

    With `paired`, or any metric that needs pairs, row i of both sets answers the same prompt, and the
    interval leaves out the variation that comes from the prompts.
    """
    plans, paired = _plan([a, b], references, metrics, paired, tokenizer, models)
    first, second = map(_estimates, plans)
    return {
        name: Comparison(one.score, second[name].score, difference(one, second[name], paired))
        for name, one in first.items()
    }


def _plan(
    sets: list[Iterable[str]],
    references: Iterable[str] | References | None,
    metrics: Iterable[str] | None,
    paired: bool,
    tokenizer: str,
    models: Mapping[str, str] | None,
) -> tuple[list[list[Request]], bool]:
    """What to compute for each set, and whether rows are paired. All is checked before any work starts."""
    if tokenizer not in TOKENIZERS:
        raise InputError(f"There is no tokenizer {tokenizer!r}. {suggest(tokenizer, TOKENIZERS)}")
    corpora = [Corpus(texts) for texts in sets]
    if references is not None and not isinstance(references, References):
        references = References(references)
    if paired and references is None and len(corpora) == 1:
        raise InputError("Paired scores need references. Give one for each text.")
    if metrics is None:
        labelled = references is not None and references.verdicts is not None
        pairs = references is not None and (paired or labelled)
        metrics = default_metrics(min(map(len, corpora)), references is not None, pairs, labelled)
    names = metrics if isinstance(metrics, str) else list(metrics)
    check_metrics(names, models)
    paired = paired or needs_pairs(names)
    sizes = [len(corpus) for corpus in (*corpora, references) if corpus is not None]
    if paired and len(set(sizes)) > 1:
        raise InputError(
            f"Paired scores need as many texts as references, but the counts are "
            f"{' and '.join(f'{size:,}' for size in sizes)}. Keep an empty text where an output is missing."
        )
    models = models or {}
    return [[_request(n, texts, references, tokenizer, models) for n in names] for texts in corpora], paired


def _request(
    name: str, texts: Corpus, references: References | None, tokenizer: str, models: Mapping[str, str]
) -> Request:
    metric, order = find(name)
    if metric.needs != "nothing" and references is None:
        raise InputError(f"{name} needs references. Give them (--references FILE), or leave it out.")
    against = texts if references is None or metric.needs == "nothing" else references
    if min(len(texts), len(against)) < metric.fewest_texts:
        what = "texts" if len(texts) < metric.fewest_texts else "references"
        raise InputError(f"{name} needs at least {metric.fewest_texts} {what}. Give more, or leave it out.")
    model = str(models.get(name, metric.model))
    return Request(name, order, texts, against, tokenizer, model, references or texts)


def _estimates(requests: list[Request]) -> dict[str, Estimate]:
    estimates = {}
    with progress(len(requests), "score", "metric") as bar:
        # Highest order first: its n-grams then serve the lower ones.
        for request in sorted(requests, key=lambda request: -request.order):
            module, function = find(request.name)[0].function.split(".")
            estimates[request.name] = getattr(import_module(f"qdgan.metrics.{module}"), function)(request)
            bar.update()
    return {request.name: estimates[request.name] for request in requests}
