"""The one error that users are meant to read."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user supplied is wrong. The message is one line, with the file and the cause."""


def listing(names: Iterable[object], most: int = 5) -> str:
    """A few names for a message.

    >>> listing("abc", most=2)
    'a, b and 1 more'
    """
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
