"""Other libraries' scores. Each is imported when it is called, so a process pays only for its own."""

import json
import subprocess
from pathlib import Path
from statistics import fmean

GENSIM = Path(__file__).parent.parent / "tests" / "metrics" / "gensim_wmd.py"
GLOVE = "vectors/glove.6B.50d.top10k.txt"
ROUGE = {"rouge-1": "rouge1", "rouge-2": "rouge2", "rouge-l": "rougeL", "rouge-lsum": "rougeLsum"}


def fast_bleu(texts, references):
    """BLEU-5 and Self-BLEU-5 of lists that are already split, which saves it time."""
    from fast_bleu import BLEU, SelfBLEU

    weights = {5: [0.2] * 5}
    return fmean(BLEU(references, weights).get_score(texts)[5]), fmean(
        SelfBLEU(texts, weights).get_score()[5]
    )


def _forget():
    """sacreBLEU remembers every line that it has tokenized, so a second round would skip that work."""
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

    Tokenizer13a.__call__.cache_clear()
    TokenizerRegexp.__call__.cache_clear()


def sacrebleu(texts, references):
    from sacrebleu import corpus_bleu

    _forget()
    return [corpus_bleu(texts, [references], force=True).score / 100]


def sacrebleu_bootstrap(a, b, references):
    from sacrebleu import BLEU
    from sacrebleu.significance import PairedTest

    _forget()
    return PairedTest([("a", a), ("b", b)], {"BLEU": BLEU(force=True)}, [references], test_type="bs")()


def gensim_wmd(vectors, texts, references, rounds):
    """Each round's `distances`, and its seconds of `reading` and `measuring`."""
    from uv import find_uv_bin

    job = json.dumps({"vectors": str(vectors), "texts": texts, "references": references}) + "\n"
    line = [find_uv_bin(), "run", "--quiet", "--script", GENSIM]
    printed = subprocess.run(line, input=job * rounds, stdout=subprocess.PIPE, text=True, check=True).stdout
    return list(map(json.loads, printed.splitlines()))


def rouge_score(texts, references):
    from rouge_score.rouge_scorer import RougeScorer

    scores = list(map(RougeScorer(list(ROUGE.values())).score, references, texts, strict=True))
    return [fmean(score[name].fmeasure for score in scores) for name in ROUGE.values()]
