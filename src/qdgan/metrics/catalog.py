"""The names of the metrics, and what each needs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from qdgan.errors import InputError, suggest

MAX_ORDER = 20
TOKENIZERS = ("words", "whitespace", "characters")


@dataclass(frozen=True)
class Metric:
    # "module.function" in this package. Named, not imported, so that BLEU never loads torch.
    function: str
    needs: Literal["nothing", "references", "pairs"] = "nothing"
    fewest_texts: int = 1
    model: str = ""  # the default, where the metric uses one


METRICS = {
    "bleu-N": Metric("bleu.bleu", "references"),
    "self-bleu-N": Metric("bleu.self_bleu", fewest_texts=2),
    "ms-jaccard-N": Metric("jaccard.ms_jaccard", "references"),
    "distinct-N": Metric("diversity.distinct"),
    "unique": Metric("diversity.unique"),
    "novelty": Metric("diversity.novelty", "references"),
    "length": Metric("diversity.length"),
    "fbd": Metric("frechet.fbd", "references", 2, "google-bert/bert-base-uncased"),
    "mauve": Metric("mauve.mauve", "references", 2, "openai-community/gpt2"),
    "lm-score": Metric("likelihood.lm_score", model="openai-community/gpt2"),
    "corpus-bleu": Metric("corpus_bleu.corpus_bleu", "pairs"),
    "rouge-N": Metric("rouge.rouge_n", "pairs"),
    "rouge-l": Metric("rouge.rouge_l", "pairs"),
    "rouge-lsum": Metric("rouge.rouge_lsum", "pairs"),
    "wmd": Metric("wmd.wmd", "pairs", model="sentence-transformers/all-MiniLM-L6-v2"),
    "verdict-accuracy": Metric("verdicts.accuracy", "pairs"),
    "verdict-f1": Metric("verdicts.macro_f1", "pairs"),
    "verdict-agreement": Metric("agreement.agreement", "references"),
}


def find(name: str) -> tuple[Metric, int]:
    """The metric of that name, and the N in the name or else 0."""
    numbered = re.fullmatch(r"(.+)-([0-9]{1,9})", name)
    if numbered and (metric := METRICS.get(f"{numbered[1]}-N")):
        if not 1 <= int(numbered[2]) <= MAX_ORDER:
            raise InputError(f"There is no metric {name!r}. Choose an order from 1 to {MAX_ORDER}.")
        return metric, int(numbered[2])
    if name in METRICS and not name.endswith("-N"):
        return METRICS[name], 0
    digit = next(iter(re.findall("[1-9]", name)), "4")
    examples = [known.replace("-N", f"-{digit}") for known in METRICS]
    raise InputError(f"There is no metric {name!r}. {suggest(name.lower(), examples)}")


def check_metrics(names: Iterable[str], models: Mapping[str, str] | None = None) -> None:
    """Refuse a metric that does not exist, or a model for a metric that uses none."""
    if isinstance(names, str):
        raise InputError(f"The metrics are one string. Give a list, such as {names.split(',')}.")
    for name in names:
        find(name)
    takers = [name for name, metric in METRICS.items() if metric.model]
    for name in models or {}:
        if name not in takers:
            raise InputError(f"{name!r} is not a metric that uses a model. {suggest(name, takers)}")


def needs_pairs(names: Iterable[str]) -> bool:
    """Whether any of these metrics scores text i against reference i."""
    return any(find(name)[0].needs == "pairs" for name in names)


def default_metrics(texts: int, references: bool, paired: bool, verdicts: bool) -> list[str]:
    """What can be said of these texts with no download."""
    if paired:
        names = ["corpus-bleu", "rouge-1", "rouge-2", "rouge-l", "rouge-lsum"]
        names += ["verdict-accuracy", "verdict-f1"] if verdicts else []
    else:
        names = ["bleu-2", "bleu-5", "ms-jaccard-3", "novelty"] if references else []
    names += ["self-bleu-2", "self-bleu-5"] if texts > 1 else []
    return [*names, "distinct-1", "distinct-2", "unique", "length"]
