"""CSV files that people open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence

from .files import PathLike, atomic


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_rows(path: PathLike, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        atomic(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(headings)
        writer.writerows(map(_as_text, row) for row in rows)
