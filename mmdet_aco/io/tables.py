"""Tables as spreadsheets save them, in CSV or .xlsx: their rows, their headings and their columns."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

import webencodings

from .errors import InputError, listing
from .files import PathLike, read_bytes
from .numbers import NumberCell, is_number, split_number

# A number with fewer digits is no barcode.
BARCODE_DIGITS = 8
_XLSX_START, _XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def cell_key(text: str) -> str:
    """A name or barcode, whatever its case and spacing, and whether or not a spreadsheet ate a leading 0."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return words.lstrip("0") if words.isdigit() and len(words) >= BARCODE_DIGITS else words


def heading_words(heading: str) -> list[str]:
    """A heading's words and numbers, in lower case and without punctuation.

    >>> heading_words("UnitPrice_2027 (€)")
    ['unit', 'price', '2027']
    """
    return re.findall(r"[^\W\d_]+|\d+", cell_key(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading)))


def _csv_rows(path: PathLike, text: str) -> list[Row]:
    def rows(content: str, separator: str) -> list[Row]:
        reader = csv.reader(io.StringIO(content, newline=""), delimiter=separator, skipinitialspace=True)
        return [Row(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]

    def regularity(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in rows(text[:65536], separator) if len(cells) > 1)
        return max(widths.values(), default=0)

    try:
        return rows(text, max("\t;|,", key=regularity))
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from None


def is_workbook(data: bytes) -> bool:
    return data.startswith(_XLSX_START)


def _workbook_cell(cell: Any) -> str:
    """A cell's text. A number that is shown with two decimals or more is rounded as it is shown."""
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else str(cell.value).strip()
    number = Decimal(f"{cell.value:.15g}")  # Excel keeps 15 digits. The rest is the noise of binary fractions.
    if "%" in cell.number_format:
        return f"{number.scaleb(2):f}%"
    if places := re.search(r"\.(0{2,9})(?![0#?E])", cell.number_format):
        number = number.quantize(Decimal(10) ** -len(places[1]), ROUND_HALF_UP)
    return NumberCell(f"{number:f}")


def _sheet_rows(sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    rows = [Row(line, list(map(_workbook_cell, cells))) for line, cells in enumerate(sheet.iter_rows(), 1)]
    width = max((len(row.cells) for row in rows), default=0)
    return [Row(row.line, list(map(row.cell, range(width)))) for row in rows if any(row.cells)]


def _workbook_rows(path: PathLike, data: bytes, keys: Container[str]) -> list[Row]:
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: _sheet_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"{path}: not an .xlsx workbook, or damaged ({error})") from None
    filled = [title for title, rows in sheets.items() if rows]
    wanted = [title for title in filled if any(cell_key(cell) in keys for row in sheets[title] for cell in row.cells)]
    titles = wanted or filled
    if len(titles) > 1:
        raise InputError(f"{path}: cannot tell which sheet to read among {listing(titles)}; hide the others")
    return sheets[titles[0]] if titles else []


def read_table(path: PathLike, encoding: str = "utf-8", remedy: str = "", keys: Container[str] = ()) -> list[Row]:
    """The rows that hold anything, each with its line number and its cells trimmed.

    Args:
        encoding: Of a CSV file. A byte order mark overrides it. The separator is the one that splits the most rows
            evenly.
        remedy: Ends the message for a file in another encoding.
        keys: Values of ``cell_key``. Of a workbook's visible sheets, the one that holds any of them is read.
    """
    data = read_bytes(path)
    if is_workbook(data):
        return _workbook_rows(path, data, keys)
    if data.startswith(_XLS_START):
        raise InputError(f"{path}: an .xls workbook, or one with a password; save it as plain .xlsx or as CSV UTF-8")
    try:
        text = webencodings.decode(data, encoding, errors="strict")[0]
    except (UnicodeError, LookupError):
        raise InputError(f"{path}: not {encoding} text; save it as CSV UTF-8{remedy}") from None
    return _csv_rows(path, text)


def _is_units_row(row: Row, data: Row) -> bool:
    """Whether it holds only words, and only where ``data`` has numbers."""
    filled = [column for column, cell in enumerate(row.cells) if cell]
    return all(column and is_number(data.cell(column)) and not is_number(row.cell(column)) for column in filled)


@dataclass(frozen=True)
class Table:
    """Rows under their headings, and the titles above those. Columns count from 0, and in messages from 1."""

    path: PathLike
    titles: list[Row]
    header: Row
    rows: list[Row]

    @classmethod
    def of(cls, path: PathLike, rows: list[Row], first: int, is_heading: Callable[[str], bool]) -> "Table":
        """Find the header above ``rows[first]``, which is known to be data.

        It is the row with the most cells that ``is_heading`` knows, then the fullest, then the lowest. A row without
        such a cell is data if it holds a number, and a row with only its first cell is a title. A row of units
        under the header becomes part of its headings.
        """
        ranks = []
        for index, row in enumerate(rows[:first]):
            known = sum(map(is_heading, row.cells))
            if any(row.cells[1:]) and (known or not any(map(split_number, row.cells))):
                ranks.append((known, sum(map(bool, row.cells)), index))
        if ranks:
            index = max(ranks)[-1]
            header, below = rows[index : index + 2]
            if not _is_units_row(below, rows[first]):
                return cls(path, rows[:index], header, rows[index + 1 :])
            joined = [f"{heading} {below.cell(column)}".strip() for column, heading in enumerate(header.cells)]
            return cls(path, rows[: index + 1], Row(header.line, joined), rows[index + 2 :])
        start = next((index for index, row in enumerate(rows[:first]) if any(row.cells[1:])), first)
        return cls(path, rows[:start], Row(0, []), rows[start:])

    @property
    def columns(self) -> range:
        return range(max(len(row.cells) for row in (self.header, *self.rows)))

    def heading(self, column: int) -> str:
        return self.header.cell(column)

    def label(self, column: int) -> str:
        """How a message names a column."""
        return f"column {column + 1}" + (f" {self.heading(column)!r}" if self.heading(column) else "")

    def labels(self) -> str:
        """How a message lists the columns."""
        filled = [c for c in self.columns if any(row.cell(c) for row in (self.header, *self.rows))]
        return listing(map(self.label, filled), most=20)

    def column(self, name: str) -> int:
        """The column that a user named, by its heading or by its number from 1."""
        if name.isdecimal() and int(name) - 1 in self.columns and name not in self.header.cells:
            return int(name) - 1
        # Headings may take two rows, and a header of years holds numbers, so it may have been taken for data.
        for row in (self.header, *reversed(self.titles), self.rows[0]):
            found = [column for column, cell in enumerate(row.cells) if cell_key(cell) == cell_key(name)]
            if len(found) > 1:
                raise InputError(f"{self.path}: several columns are headed {name!r}; give the number of one")
            if found:
                return found[0]
        raise InputError(f"{self.path}: has no column {name!r}, only {self.labels()}")
