"""Numbers in tables. Babel parses them strictly, and a column's cells together settle its decimal mark."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from babel.numbers import NumberFormatError, parse_decimal

# For each decimal mark, its mark for thousands and the locales that write them. India groups as 1,20,000.
_STYLES = {".": (",", ("en_US", "en_IN")), ",": (".", ("de_DE",))}
_ARABIC_MARKS = {0x066B: ".", 0x066C: ","}
_GAP = "[ '\u2019]"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,]?(?:[eE][-+]?\d{1,2})?")
# The point of "Rs.20" ends an abbreviation. That of "R.99" is a decimal mark.
_IN_TEXT = re.compile(rf"(\D*?[^\W\d]{{2}}\.|\D*?)([.,]?\d+(?:(?:[.,]|{_GAP})\d+)*)(\D*)")


class NumberCell(str):
    """A cell that a workbook stores as a number, so that its point is a decimal mark for certain."""


def split_number(cell: str) -> tuple[str, str, str] | None:
    """The text before a cell's number, the number, and the text after it. None unless it holds exactly one.

    >>> split_number("Rs. 1 250,50"), split_number("2 for 3")
    (('Rs.', '1 250,50', ''), None)
    """
    if isinstance(cell, NumberCell) and not cell.startswith("-"):
        return "", cell, ""
    if any(unicodedata.category(char) == "No" for char in cell):
        return None  # Normalising would make 199 of a 1 with a raised 99.
    visible = "".join(char for char in cell if unicodedata.category(char) != "Cf")
    found = _IN_TEXT.fullmatch(unicodedata.normalize("NFKC", visible).translate(_ARABIC_MARKS))
    if not found:
        return None
    digits = "".join(str(unicodedata.decimal(char, char)) for char in found[2])
    return found[1].strip(), digits, found[3].strip()


def parse_number(text: str, mark: str) -> Decimal | None:
    """The number, or None if it is not well written with this decimal mark.

    >>> parse_number("1.250,50", ","), parse_number("1.25", ",")
    (Decimal('1250.50'), None)
    """
    if isinstance(text, NumberCell):
        return Decimal(text)
    if text.replace(mark, "", 1).isdecimal():  # Nothing for Babel to check, and an annotation file has millions.
        return Decimal(text.replace(mark, "."))
    thousands, locales = _STYLES[mark]
    grouped = re.sub(_GAP, thousands, unicodedata.normalize("NFKC", text))
    for locale in locales if _NUMBER.fullmatch(grouped) else ():
        try:
            return parse_decimal(grouped, locale, strict=True)
        except (NumberFormatError, ArithmeticError):
            continue
    return None


def is_number(text: str) -> bool:
    return any(parse_number(text, mark) is not None for mark in _STYLES)


def is_ambiguous(text: str) -> bool:
    """Whether it is one number with a decimal point and another with a decimal comma, as 1,250 is."""
    point, comma = (parse_number(text, mark) for mark in _STYLES)
    return point is not None and comma is not None and point != comma


def decimal_marks(numbers: Iterable[str]) -> list[str]:
    """The decimal marks with which all the numbers are well written: both, one or neither."""
    distinct = {text for text in numbers if not isinstance(text, NumberCell)}
    return [mark for mark in _STYLES if all(parse_number(text, mark) is not None for text in distinct)]
