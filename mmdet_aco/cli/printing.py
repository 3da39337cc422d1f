"""What several commands print in the same way."""

from typing import Any

from ..io.errors import printable


def print_run(result: Any) -> None:
    """The summary of a finished `fit` or `fit-shelves`, and where its model and report are."""
    print(*map(printable, result.lines()), sep="\n")
    print(f"Model: {result.model}\nReport: {result.model.with_name('report.html')}")
