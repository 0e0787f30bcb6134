"""Cells for files that a spreadsheet may open."""


def as_text(cell: str) -> str:
    """An apostrophe marks as text what would otherwise run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell
