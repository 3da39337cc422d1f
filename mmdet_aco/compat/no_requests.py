"""Loading libraries without their requests to the internet.

mmdet's data sets import albumentations, which asks PyPI for its newest version. ONNX Runtime sends telemetry. Each
reads a variable when it starts, which turns that off.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

SWITCHES = ("NO_ALBUMENTATIONS_UPDATE", "ORT_DISABLE_TELEMETRY")


@contextmanager
def no_requests() -> Iterator[None]:
    """Set the variables for this block alone. A value that the user gave is left as it is."""
    unset = [name for name in SWITCHES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
