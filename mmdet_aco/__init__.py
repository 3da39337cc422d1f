"""Automatic checkout and dense shelf detection for MMDetection.

Importing the package registers everything in mmdet's registries: at once if mmengine is loaded,
as it is under a config's ``custom_imports``, and otherwise at the moment that mmdet is imported.
Commands that need no network therefore never pay for torch.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import wrapt

__version__ = "0.1.0"

INSTALL_HINT = 'install the stack with: pip install "mmdet_aco[standalone]" (in a checkout, ".[standalone]")'

# albumentations otherwise asks a server for its newest version on every import.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

_PUBLIC = {
    "fit": "till.fit.run",
    "fit_shelves": "shelves.fit",
    "enroll": "gallery.enroll",
    "checkout": "till.checkout",
    "Till": "till.checkout",
    "Auditor": "shelves.audit",
    "detect": "till.detect",
    "evaluate": "evaluation.evaluate",
    "InputError": "io.errors",
}


def config_path(name: str) -> str:
    """The path of an installed config, for use as another config's ``_base_``."""
    return str(Path(__file__).parent / ".mim" / "configs" / name)


def __getattr__(name: str) -> Any:
    if name == "ops":
        return import_module(".ops", __name__)
    if name in _PUBLIC:
        return getattr(import_module(f".{_PUBLIC[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


wrapt.register_post_import_hook(lambda _: import_module(".compat.kernels", __name__).install(), "mmcv")
wrapt.register_post_import_hook(lambda _: import_module("._register", __name__), "mmdet")

if "mmengine" in sys.modules:
    if not (find_spec("mmdet") and find_spec("mmcv")):
        raise ModuleNotFoundError(f"mmdet_aco needs mmdet and mmcv: {INSTALL_HINT}", name="mmdet")
    import_module("mmdet")
