"""The one error that users are meant to read."""

from collections.abc import Iterable
from typing import TypeVar

Result = TypeVar("Result")


class InputError(ValueError):
    """Something that the user supplied is wrong. The message is one line, with the file and the cause."""


def listing(names: Iterable[object], most: int = 5) -> str:
    """A few names for a message.

    >>> listing("abc", most=2)
    'a, b and 1 more'
    """
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def or_raise(result: Result | InputError) -> Result:
    """For a caller that stops at the first bad photo of many."""
    if isinstance(result, InputError):
        raise result
    return result


def printable(text: str) -> str:
    """A name without the control characters that a terminal would act on."""
    return "".join(char if char.isprintable() or char == "\u200c" else " " for char in text)
