"""Other libraries' scores. Each is imported when it is called, so a process pays only for its own."""

from statistics import fmean

ROUGE = {"rouge-1": "rouge1", "rouge-2": "rouge2", "rouge-l": "rougeL", "rouge-lsum": "rougeLsum"}


def fast_bleu(texts, references):
    """BLEU-5 and Self-BLEU-5 of lists that are already split, which saves it time."""
    from fast_bleu import BLEU, SelfBLEU

    weights = {5: [0.2] * 5}
    return fmean(BLEU(references, weights).get_score(texts)[5]), fmean(
        SelfBLEU(texts, weights).get_score()[5]
    )


def sacrebleu(texts, references):
    from sacrebleu import corpus_bleu
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

    # It remembers every line that it has tokenized, so a second round would skip that work.
    Tokenizer13a.__call__.cache_clear()
    TokenizerRegexp.__call__.cache_clear()
    return [corpus_bleu(texts, [references], force=True).score / 100]


def rouge_score(texts, references):
    from rouge_score.rouge_scorer import RougeScorer

    scores = list(map(RougeScorer(list(ROUGE.values())).score, references, texts, strict=True))
    return [fmean(score[name].fmeasure for score in scores) for name in ROUGE.values()]
