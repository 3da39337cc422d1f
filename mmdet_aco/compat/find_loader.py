"""mmengine and mmcv on Python 3.14.

They ask ``pkgutil.find_loader``, which is gone, whether mmcv has kernels. Every Runner does, as it sets up BatchNorm.
"""

import pkgutil
from importlib.util import find_spec


def restore_find_loader() -> None:
    """Supply it where it is absent. Both callers only compare the result with None."""
    vars(pkgutil).setdefault("find_loader", find_spec)
