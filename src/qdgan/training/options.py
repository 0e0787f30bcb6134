"""From what a user gave, on the command line or in a file, to one method's settings."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from qdgan.config import Settings, flag
from qdgan.data.corpus import RECIPE_FILE
from qdgan.data.toml import file_or_preset, parse_toml
from qdgan.errors import InputError, suggest
from qdgan.objectives import OBJECTIVES

# These may differ when a run resumes. The data's digest checks what the files and columns lead to.
FREE_ON_RESUME = {"valid", "text_column", "prompt_column", "reply_column", "device", "precision"}
# How a run takes prompts and replies to them. A run that starts from it does the same, unless told otherwise.
MANNER = {"question", "notice", "verdict_first", "beams", "repetition_penalty", "no_repeat_ngram"}
WINDOW = {"prompt_length", "prompt_end", "max_length"}  # likewise, but all or none
IN_A_RECIPE = {"prompt_column", "reply_column", "verdict_column", *MANNER}


def gather(config: str | PathLike[str] | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, over those of a TOML file or a preset."""
    given = {k: fspath(v) if isinstance(v, PathLike) else v for k, v in options.items() if v is not None}
    return given if config is None else _read(config) | given


def recipe(data: object) -> dict[str, Any]:
    """The settings that a prepared folder holds beside its tables: which columns, and how to ask."""
    if not isinstance(data, str | PathLike) or not (path := Path(data) / RECIPE_FILE).is_file():
        return {}
    options = _read(path)
    if foreign := sorted(options.keys() - IN_A_RECIPE):
        raise InputError(f"{path} cannot set {flag(foreign[0])}. Move it to a file for --config.")
    return options


def _read(config: str | PathLike[str]) -> dict[str, Any]:
    keys = (key for method in OBJECTIVES.values() for key in method.settings_class.model_fields)
    return parse_toml(file_or_preset(config, "qdgan"), keys, config)


def settings_from(options: Mapping[str, Any]) -> Settings:
    method = str(options.get("method", Settings.model_fields["method"].default))
    if method not in OBJECTIVES:
        raise InputError(f"There is no method {method!r}. {suggest(method, OBJECTIVES)}")
    settings_class = OBJECTIVES[method].settings_class
    for key in options.keys() - settings_class.model_fields.keys():
        if owners := [name for name, other in OBJECTIVES.items() if key in other.settings_class.model_fields]:
            raise InputError(
                f"{flag(key)} is a setting of the method {owners[0]}, not {method}. Leave it out."
            )
    settings = settings_class.check(options)
    if settings.patience and OBJECTIVES[method].may_collapse and settings.keep == "objective":
        raise InputError(f"{method} keeps its last healthy epoch, so --patience needs a --keep to judge by.")
    return settings


def inherit(options: Mapping[str, Any], stored: Mapping[str, Any], run: object, remedy: str) -> Settings:
    """The settings of `options` and of those `stored` in `run`, which must not contradict each other."""
    if "method" in stored and options.get("method", stored["method"]) != stored["method"]:
        raise InputError(f"{run} has method {stored['method']}, not {options['method']}. {remedy}")
    settings = settings_from({**stored, **options})
    for key in stored.keys() & options.keys() - FREE_ON_RESUME:
        if getattr(settings, key) != stored[key]:
            raise InputError(f"{run} has {flag(key)} {stored[key]}, not {getattr(settings, key)}. {remedy}")
    return settings
