"""Each metric, dial and figure of training in plain words."""

import math
from dataclasses import dataclass

from qdgan.evaluation.frontier import family

HIGHER, LOWER, LIKE_REAL = "Higher is better.", "Lower is better.", "Near real text is best."
HIGHER_VARIED, LOWER_VARIED = "Higher is more varied.", "Lower is more varied."


@dataclass(frozen=True)
class Measure:
    title: str
    meaning: str  # {n} stands for the n-gram order
    direction: str
    style: str = ".3f"

    def show(self, value: float) -> str:
        return format(value, self.style) if math.isfinite(value) else "–"


MEASURES = {
    "bleu": Measure(
        "Real phrasing",
        "How many of a text's phrases, of up to {n} tokens, also occur in real texts.",
        HIGHER,
    ),
    "self-bleu": Measure(
        "Repetition",
        "How many of a text's phrases, of up to {n} tokens, also occur in the other generated texts.",
        LOWER_VARIED,
    ),
    "nll-oracle": Measure(
        "Nonsense",
        "How surprised the oracle, the known source of the training data, is by the generated texts.",
        LOWER,
    ),
    "nll-test": Measure(
        "Blind spots",
        "How surprised the generator is by real texts that it never saw. It rises when the generator "
        "leaves out kinds of text.",
        LOWER,
    ),
    "entropy": Measure("Free choice", "How freely the generator chooses each token.", HIGHER_VARIED),
    "forward-kl": Measure(
        "What is missed",
        "How far the generator is from covering all that the oracle writes. 0 is perfect.",
        LOWER,
    ),
    "reverse-kl": Measure(
        "What is overdone",
        "How much more often the generator writes its texts than the oracle would. Both nonsense and "
        "repetition raise it. 0 is perfect.",
        LOWER,
    ),
    "unique": Measure(
        "Distinct texts", "The share of texts left once repeats are removed.", HIGHER_VARIED, ".1%"
    ),
    "novelty": Measure(
        "New texts", "The share of texts that are not copies of a training text.", LIKE_REAL, ".1%"
    ),
    "length": Measure("Length", "The mean number of tokens in a text.", LIKE_REAL, ".1f"),
    "distinct": Measure(
        "Distinct phrases", "The share of {n}-token phrases left once repeats are removed.", HIGHER_VARIED
    ),
    "ms-jaccard": Measure(
        "Shared phrasing",
        "How far generated and real texts use the same phrases, of up to {n} tokens, equally often.",
        HIGHER,
    ),
    "fbd": Measure(
        "Distance in meaning",
        "How far generated texts lie from real ones, as a pretrained model sees them.",
        LOWER,
    ),
    "mauve": Measure(
        "Likeness to real texts",
        "How far generated and real texts overlap, as a pretrained model sees them, from 0 to 1.",
        HIGHER,
    ),
    "corpus-bleu": Measure(
        "Shared phrases", "How many of the replies' phrases also occur in the real replies.", HIGHER, ".4f"
    ),
    "rouge": Measure("Overlap", "How far a text and the real one share phrases of {n} words.", HIGHER),
    "wmd": Measure("Distance in words", "How far a text's words lie from the real one's in meaning.", LOWER),
    "margin": Measure(
        "Fit to the prompt", "ROUGE-1 above that of the same replies, shuffled across the prompts.", HIGHER
    ),
    "lm-score": Measure(
        "Oddness", "How surprised a pretrained language model is by the generated texts.", LOWER
    ),
}

# The figures of the training log that get a chart.
TRAINING = {
    "valid-nll": Measure(
        "On texts held out", "How surprised the run is by real texts that it never saw.", LOWER
    ),
    "train-nll": Measure(
        "On the training texts", "How surprised it is by the texts that it learns from.", LOWER
    ),
    "nll-oracle": MEASURES["nll-oracle"],
    "discriminator-accuracy": Measure(
        "Telling real from generated",
        "How often the discriminator, the run's own judge, is right about which texts are real.",
        "50% is guessing; near 100%, the generator fools it no more.",
        ".1%",
    ),
    "reward-mean": Measure(
        "Reward",
        "How well the discriminator rates the generated texts. The judge learns too, so this can fall while "
        "the texts improve.",
        "",
    ),
    "reward-spread": Measure(
        "Spread of the rewards", "How much the rewards differ.", "Near 0, they teach nothing."
    ),
    "entropy": Measure(
        "Free choice", MEASURES["entropy"].meaning, "A steep fall is the start of a collapse."
    ),
}

# What each dial of a sweep does.
DIAL_WORDS = {
    "temperature": Measure(
        "Temperature", "Makes likely tokens likelier when low, and evens them out when high.", ""
    ),
    "top-k": Measure("Top-k", "Each token is drawn from only this many of the likeliest.", ""),
    "top-p": Measure(
        "Top-p",
        "Each token is drawn from the likeliest few that together hold this share of the probability.",
        "",
    ),
    "beams": Measure("Beams", "This many drafts grow side by side, and the likeliest survive each step.", ""),
    "accept": Measure(
        "Share accepted", "Only this share of the texts is kept: those that the run finds likeliest.", ""
    ),
}


def measure(metric: str) -> Measure:
    name, order = family(metric)
    known = MEASURES.get(name, Measure(metric, "", ""))
    return Measure(known.title, known.meaning.format(n=order), known.direction, known.style)
