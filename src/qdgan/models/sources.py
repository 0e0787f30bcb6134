"""From a model's name to a generator and its tokenizer, and back to a folder that `transformers` loads."""

import json
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from qdgan.config import FROM_SCRATCH, Settings
from qdgan.data.batching import Batch
from qdgan.data.tokenizers import PretrainedTokenizer, Tokenizer
from qdgan.errors import InputError
from qdgan.hardware import BYTES_A_WEIGHT, check_memory, pick_device
from qdgan.hub import load_config, load_model, loading
from qdgan.models.generator import Generator, Shape, Source
from qdgan.models.pretrained import Pretrained, architecture, build_pretrained

OPTION = f"--model FOLDER; to train from scratch, --model {' or '.join(FROM_SCRATCH)}"
LARGEST_WINDOW = 8192


def fetch(name: str, device: str = "auto") -> tuple[Pretrained, Tokenizer]:
    """On the CPU. A model that is too large to train on `device` is refused before it is downloaded."""
    config = load_config(name, OPTION)
    with loading(name, OPTION), torch.device("meta"):
        weights = architecture(config).from_config(config).num_parameters()
    check_memory(name, BYTES_A_WEIGHT * weights, pick_device(device), "Choose a smaller --model")
    model, tokenizer = load_model(name, architecture(config), "float32", OPTION)
    unfit = InputError(
        f"qdgan cannot run {name!r}, of the type {config.model_type}, step by step. Choose one like BART, "
        "T5, GPT-2 or Llama."
    )
    end = config.eos_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
    if not isinstance(end, int) or not hasattr(tokenizer, "backend_tokenizer"):
        raise unfit
    try:
        source = _source(model, tokenizer, end)
        vocabulary, hidden = model.get_output_embeddings().weight.shape
        shape = Shape(name, vocabulary, hidden, config.num_hidden_layers, end, source.window, source=source)
        generator = build_pretrained(shape, 0.0, model).eval()
        agrees = _agrees(generator)
    except (AttributeError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise unfit from error
    if not agrees:
        raise unfit
    return generator, PretrainedTokenizer(tokenizer.backend_tokenizer.to_str(), end, source.unknown)


def _source(model: Any, tokenizer: Any, end: int) -> Source:
    config, example = model.config, tokenizer.backend_tokenizer.encode("a")
    own = [place for place, sequence in enumerate(example.sequence_ids) if sequence is not None]
    head, tail = example.ids[: own[0]], example.ids[own[-1] + 1 :]
    if config.is_encoder_decoder:
        lead, tail = [model.generation_config.decoder_start_token_id, *head], tail or [end]
    else:
        lead, tail = [end], [token for token in tail if token != end]
    gaps = tokenizer.mask_token_id, tokenizer.get_vocab().get("<extra_id_0>"), tokenizer.unk_token_id, end
    positions = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", 10**30)
    window = min(positions, tokenizer.model_max_length)
    return Source(
        config=json.loads(config.to_json_string(use_diff=False)) | {"_name_or_path": ""},
        special_tokens={key: str(token) for key, token in tokenizer.special_tokens_map.items()},
        head=head,
        tail=tail,
        lead=lead,
        gap=next(token for token in gaps if token is not None),
        unknown=tokenizer.unk_token_id,
        tied=model.get_output_embeddings().weight is model.get_decoder().get_input_embeddings().weight,
        window=512 if window > 10**9 else min(window, LARGEST_WINDOW),  # T5 states none
    )


@torch.no_grad()
def _agrees(generator: Pretrained) -> bool:
    """Whether stepping, with padding and shared prompts, gives the model's own logits."""
    source, model, short, token = generator.source, generator.model, [3], torch.tensor([4, 4, 4])
    prompts = Batch(torch.tensor([[5, 4, 3], [3, 0, 0]]), torch.tensor([[1, 1, 1], [1, 0, 0]]).bool())
    _, state = generator.step(torch.tensor([generator.first] * 2), generator.read(prompts))
    features, _ = generator.step(token, generator.select(state, torch.tensor([1, 0, 1])))
    prompt, reply = torch.tensor([source.head + short + source.tail]), torch.tensor([[*source.lead, 4]])
    if model.config.is_encoder_decoder:
        theirs = model(input_ids=prompt, decoder_input_ids=reply)
    else:
        theirs = model(input_ids=torch.cat([prompt, reply], dim=1))
    return torch.allclose(generator.output(features)[2], theirs.logits[0, -1], rtol=1e-3, atol=1e-2)


def save(generator: Generator, tokenizer: Tokenizer, settings: Settings, out: Path) -> None:
    """The saved tokenizer frames a prompt as the generator does, so `generate` needs nothing more."""
    assert isinstance(generator, Pretrained)
    prompted = settings.prompt_column is not None
    source, model = generator.source, generator.model
    backend = tokenizers.Tokenizer.from_str(tokenizer.to_json())
    before, after, forced = source.head, source.tail, source.lead[1:]
    if not model.config.is_encoder_decoder:
        before, after = (before, after + source.lead) if prompted else (before + after + source.lead, [])
    special = {f"token{token}": token for token in before + after}
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        [*(f"token{token}" for token in before), "$A", *(f"token{token}" for token in after)],
        special_tokens=[
            {"id": name, "ids": [token], "tokens": [backend.id_to_token(token)]}
            for name, token in special.items()
        ],
    )
    named = {"pad_token": backend.id_to_token(generator.shape.end or 0)} | source.special_tokens
    saved = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=source.window,
        padding_side="right" if model.config.is_encoder_decoder else "left",
        **named,
    )
    saved.save_pretrained(out)
    model.save_pretrained(out)
    transformers.GenerationConfig(
        decoder_start_token_id=source.lead[0] if model.config.is_encoder_decoder else None,
        forced_bos_token_id=forced[0] if forced else None,
        eos_token_id=generator.shape.end,
        pad_token_id=saved.pad_token_id,
        max_new_tokens=generator.shape.longest + len(forced),
        min_new_tokens=1 + len(forced),
        repetition_penalty=settings.repetition_penalty,
        no_repeat_ngram_size=settings.no_repeat_ngram,
        **({"num_beams": settings.beams} if prompted else {"do_sample": True, "top_k": 0}),
    ).save_pretrained(out)
