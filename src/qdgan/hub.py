"""Pretrained models, loaded by name or folder. No code comes with them, and nothing is unpickled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import transformers
from safetensors import SafetensorError

from qdgan.errors import InputError


@contextmanager
def quietly() -> Iterator[None]:
    """`transformers` would list every weight of the unused heads, and warn of settings that go unused."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


@contextmanager
def loading(name: str, option: str) -> Iterator[None]:
    """Turns the loader's errors into one message. `option` is how the user can name a folder."""
    try:
        with quietly():
            yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        said = str(error).strip().splitlines()[0]
        if "gated repo" in said:
            remedy = "It is gated: accept its terms on its page at huggingface.co, then run `hf auth login`"
        else:
            remedy = (
                "Check its name and the connection, run `hf auth login` if it is private or gated, or give a "
                f"folder with its safetensors weights ({option})"
            )
        raise InputError(f"The model {name!r} cannot be loaded. {remedy}. The loader said: {said}") from error


def load_config(name: str, option: str) -> Any:
    return _cached_first(partial(transformers.AutoConfig.from_pretrained, name), name, option)


def load_model(name: str, architecture: Any, dtype: str, option: str) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    return _cached_first(partial(_model_and_tokenizer, name, architecture, dtype), name, option)


def _cached_first[T](load: Callable[..., T], name: str, option: str) -> T:
    """Without a network, the loader would retry each file for half a minute before it took the cached one."""
    with suppress(Exception), quietly():  # a missing file shows in many ways; any other fault comes again
        return load(trust_remote_code=False, local_files_only=True)
    with loading(name, option):
        return load(trust_remote_code=False)


def _model_and_tokenizer(name: str, architecture: Any, dtype: str, **where: bool) -> tuple[Any, Any]:
    model, report = architecture.from_pretrained(
        name, dtype=dtype, use_safetensors=True, output_loading_info=True, **where
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **where)
    # The loader makes up whatever is missing: random weights, or a tokenizer with no words.
    if any("pooler" not in key for key in report["missing_keys"]):
        raise InputError(f"The model {name!r} lacks weights that this use of it needs. Choose another.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"The model {name!r} has no tokenizer. Save its tokenizer in the same folder.")
    return model, tokenizer
