"""The input of `qdgan score` and `qdgan compare`."""

from typing import Any

from qdgan.errors import InputError


def read_inputs(
    paths: list[str],
    references: str | None,
    paired: bool,
    metrics: list[str] | None,
    text_column: str | None,
    reference_column: str | None,
    verdict_column: str | None,
    tokenizer: str,
    models: dict[str, str],
) -> tuple[list[list[str]], dict[str, Any]]:
    """The texts of each file, and the other arguments of the library's call."""
    from qdgan.data.columns import Column
    from qdgan.data.contents import file_name
    from qdgan.data.files import read_columns, read_texts
    from qdgan.data.pairing import line_up
    from qdgan.metrics import References, check_metrics, needs_pairs

    check_metrics(metrics or [], models)
    if [*paths, references].count("-") > 1:
        raise InputError("Standard input can be read only once. Give the other texts as a file.")
    if references is None and (verdict_column or reference_column or (paired and len(paths) == 1)):
        raise InputError("--paired, --reference-column and --verdict-column need --references FILE.")
    paired = paired or verdict_column is not None or needs_pairs(metrics or [])
    files = [(path, read_texts(path, text_column, keep_empty=paired)) for path in paths]
    if references is not None:
        if metrics and {*metrics} <= {"verdict-accuracy", "verdict-f1"}:
            reference_column = reference_column or verdict_column  # only the labels are needed
        column = Column(reference_column, option="--reference-column")
        if verdict_column is None:
            files.append((references, read_texts(references, column, keep_empty=paired)))
        else:
            files += [(references, cells) for cells in read_columns(references, [column, verdict_column])]
    sets = line_up([(file_name(path), texts) for path, texts in files]) if paired else [t for _, t in files]
    return sets[: len(paths)], {
        "references": None if references is None else References(*sets[len(paths) :]),
        "metrics": metrics,
        "paired": paired,
        "tokenizer": tokenizer,
        "models": models,
    }
