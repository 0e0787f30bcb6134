"""Results on standard output."""

import click


def interval(low: float | None, high: float | None, digits: int = 4) -> str:
    return "" if low is None else f"{low:.{digits}f} to {high:.{digits}f}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Figures to the right; the first and last columns are words."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for name, *figures, last in [header, *rows]:
        aligned = map(str.rjust, figures, widths[1:-1], strict=True)
        click.echo("  ".join([name.ljust(widths[0]), *aligned, last]).rstrip())
