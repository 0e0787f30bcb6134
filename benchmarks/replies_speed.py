"""BART-base on real posts beside `transformers`, on two threads. Each side runs in a process of its own.

python benchmarks/replies_speed.py [training] [search] [--posts 96]

It runs on a GPU where there is one. CUDA_VISIBLE_DEVICES="" hides it.

Both sides read up to 512 tokens of a post and 50 of a reply, in batches of 8, at one learning rate. Times
leave out loading and saving. At its best, `transformers` runs in bfloat16 on batches of like length, and
trains without dropout, as qdgan does for a single epoch. On a GPU it then searches 256 posts at once.
"""

import argparse
import sys
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from timing import apart, corpora, peak_memory, report, timed

MODEL, PROMPT, REPLY, BATCH, RATE, BEAMS = "facebook/bart-base", 510, 50, 8, 1e-4, 4
VALID, GPU_BATCH = 32, 256
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def posts(name, count):
    from qdgan.data.files import read_columns

    columns = read_columns(corpora() / "aita" / f"paper_{name}.csv", ["text", "comments"])
    return [column[:count] for column in columns]


def our_training(count, scratch):
    from qdgan.allocator import reusing_memory
    from qdgan.data.corpus import Corpus
    from qdgan.models.sources import save
    from qdgan.runs.folder import RunFolder
    from qdgan.training.loop import Trainer
    from qdgan.training.options import settings_from
    from qdgan.training.origin import origin_of
    from qdgan.training.prepare import prepare

    (prompts, replies), (valid_prompts, valid) = posts("valid", count), posts("test", VALID)
    options = {
        "model": MODEL,
        "method": "mle",
        "prompt_column": "text",
        "reply_column": "comments",
        "epochs": 1,
    }
    options |= {"prompt_length": PROMPT, "prompt_end": 0, "max_length": REPLY, "batch_size": BATCH}
    settings, origin = origin_of(settings_from(options | {"learning_rate": RATE, "device": DEVICE}))
    corpus = Corpus("posts", replies, valid, valid, {"train": prompts, "valid": valid_prompts})
    job = prepare(corpus, settings, origin.tokenizer, origin.shape)
    trainer = Trainer(job, RunFolder(scratch), origin.hand_over())
    with reusing_memory():  # as in `Trainer.train`
        seconds = timed(lambda: deque(trainer.epoch(), maxlen=0)).seconds
    save(trainer.generator, job.tokenizer, job.settings, scratch / "model")
    return seconds, scratch / "model"


def encoded(tokenizer, prompts, replies):
    inputs = tokenizer(prompts, truncation=True, max_length=PROMPT + 2).input_ids
    labels = [ids[: REPLY + 2] for ids in tokenizer(replies).input_ids]
    return [{"input_ids": own, "labels": theirs} for own, theirs in zip(inputs, labels, strict=True)]


def their_training(count, scratch, best):
    import transformers

    rates = dict.fromkeys(["dropout", "attention_dropout", "activation_dropout"], 0.0) if best else {}
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL, **rates)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tuned = {"bf16": True, "train_sampling_strategy": "group_by_length"} if best else {}
    arguments = transformers.Seq2SeqTrainingArguments(
        scratch,
        num_train_epochs=1,
        learning_rate=RATE,
        save_strategy="no",
        use_cpu=DEVICE == "cpu",
        disable_tqdm=True,
        **tuned,
    )
    collator, rows = (
        transformers.DataCollatorForSeq2Seq(tokenizer, model),
        encoded(tokenizer, *posts("valid", count)),
    )
    trainer = transformers.Seq2SeqTrainer(model, arguments, collator, rows)
    seconds = timed(trainer.train).seconds
    for part in (model, tokenizer):
        part.save_pretrained(scratch / "peer")
    return seconds, scratch / "peer"


@torch.no_grad()
def validation_loss(folder):
    """By the same code for each side, without the start token, which qdgan does not predict."""
    import transformers

    model, nats = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder), []
    for row in encoded(transformers.AutoTokenizer.from_pretrained(MODEL), *posts("test", VALID)):
        ids, labels = torch.tensor([row["input_ids"]]), torch.tensor([row["labels"]])
        logits = model(input_ids=ids, labels=labels).logits
        nats.append(torch.nn.functional.cross_entropy(logits[0], labels[0], reduction="none")[1:])
    return torch.cat(nats).mean().item()


def our_search(count):
    from dataclasses import replace

    import numpy as np

    from qdgan.allocator import reusing_memory
    from qdgan.decoding.options import Decoding
    from qdgan.decoding.sampling import Sampler
    from qdgan.hardware import pick_precision
    from qdgan.models.sources import fetch

    generator, tokenizer = fetch(MODEL)
    generator.precision = pick_precision("auto", generator.to(DEVICE).device)
    decoding = Decoding(search=True, beams=BEAMS, no_repeat_ngram=3, max_length=REPLY)
    sampler, (prompts, _) = Sampler(generator, decoding, np.random.default_rng(0)), posts("test", count)

    @reusing_memory()  # as in `Run.generate`
    def reply():
        blanks = replace(
            tokenizer.encode([""] * count, end=False),
            prompts=tokenizer.encode(prompts, end=False).cut(PROMPT),
        )
        return tokenizer.decode(sampler.draw(count, blanks).tokens)

    return timed(reply)


def their_search(count, best):
    """BART's stored settings are 4 beams and no repeated trigram."""
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL, dtype="bfloat16" if best else "float32")
    tokenizer, (prompts, _) = transformers.AutoTokenizer.from_pretrained(MODEL), posts("test", count)
    prompts = sorted(prompts, key=len) if best else prompts
    size = GPU_BATCH if best and DEVICE == "cuda" else BATCH
    model.to(DEVICE)

    def reply(batch):
        inputs = tokenizer(batch, truncation=True, max_length=PROMPT + 2, padding=True, return_tensors="pt")
        options = {"num_beams": BEAMS, "no_repeat_ngram_size": 3, "max_new_tokens": REPLY + 1}
        return tokenizer.batch_decode(
            model.generate(**inputs.to(DEVICE), **options), skip_special_tokens=True
        )

    return timed(
        lambda: [text for first in range(0, count, size) for text in reply(prompts[first : first + size])]
    )


def measured(side, *arguments):
    torch.set_num_threads(2)
    return *side(*arguments), peak_memory()


def training(count):
    with TemporaryDirectory() as folder:
        ours, model, memory = apart(measured, our_training, count, Path(folder))
        loss, met = apart(validation_loss, model), memory < 8
        for best, name in ((False, "Seq2SeqTrainer"), (True, "Seq2SeqTrainer at its best")):
            theirs, model, their_memory = apart(measured, their_training, count, Path(folder), best)
            met &= report(f"Fine-tuning on {count} posts", name, ours, theirs, None if best else 3)
            their_loss = apart(validation_loss, model)
            print(f"  loss {loss:.3f} against {their_loss:.3f}; {memory:.1f} GB against {their_memory:.1f}")
            met &= best or loss <= their_loss + 0.02
    return met


def search(count):
    (ours, texts, _), met = apart(measured, our_search, count), True
    for best, name in ((False, "generate"), (True, "generate at its best")):
        theirs, their_texts, _ = apart(measured, their_search, count, best)
        met &= report(f"Beam search for {count} posts", name, ours, theirs, None if best else 3)
        print(f"  words written: {len(' '.join(texts).split())} against {len(' '.join(their_texts).split())}")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", nargs="*", default=["training", "search"])
    parser.add_argument("--posts", type=int, default=96)
    arguments = parser.parse_args()
    corpora()
    met = [{"training": training, "search": search}[name](arguments.posts) for name in arguments.work]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
