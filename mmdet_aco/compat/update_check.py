"""Importing mmdet without a request to the internet.

mmdet's data sets import albumentations, which asks PyPI for its newest version unless a variable is set.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCH = "NO_ALBUMENTATIONS_UPDATE"


@contextmanager
def no_update_check() -> Iterator[None]:
    """Set the variable for the imports in this block alone. A value that the user gave is left as it is."""
    if _SWITCH in os.environ:
        yield
        return
    os.environ[_SWITCH] = "1"
    try:
        yield
    finally:
        del os.environ[_SWITCH]
