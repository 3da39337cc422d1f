"""Why a request is refused. A plain ``InputError`` means that the request itself is wrong."""

from ..io.errors import InputError


class NotFound(InputError):
    """There is no such basket, product, photo or lane."""


class Conflict(InputError):
    """The request does not fit what is stored already."""


class TooLarge(InputError):
    """An upload is past a limit."""


class Unavailable(InputError):
    """The same request may succeed in a moment."""
