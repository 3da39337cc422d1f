"""CSV files, as spreadsheets save them."""

import csv
import io
import unicodedata
from collections import Counter

import webencodings

from .errors import InputError
from .files import PathLike, read_bytes


def cell_key(text: str) -> str:
    """A name or barcode, whatever its case and spacing, and whether or not a spreadsheet ate a leading 0."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return words.lstrip("0") if words.isdigit() and len(words) >= 8 else words


def read_table(path: PathLike, encoding: str = "utf-8", remedy: str = "") -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number and its cells trimmed.

    A byte order mark overrides ``encoding``. The separator is the one that splits the most rows evenly.
    """
    try:
        text = webencodings.decode(read_bytes(path), encoding, errors="strict")[0]
    except (UnicodeError, LookupError):
        raise InputError(f"{path}: not {encoding} text; save it as CSV UTF-8{remedy}") from None

    def rows(content: str, separator: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(content, newline=""), delimiter=separator, skipinitialspace=True)
        return [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]

    def regularity(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in rows(text[:65536], separator) if len(cells) > 1)
        return max(widths.values(), default=0)

    try:
        return rows(text, max("\t;|,", key=regularity))
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from None
