"""Automatic checkout and dense shelf detection for MMDetection.

Importing the package registers everything in mmdet's registries: at once if mmengine is loaded,
as it is under a config's ``custom_imports``, and otherwise at the moment that mmdet is imported.
Commands that need no network therefore never pay for torch.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import wrapt

__version__ = "0.1.0"

__all__ = [
    "Auditor",
    "Identifier",
    "InputError",
    "Receipt",
    "Till",
    "checkout",
    "config_path",
    "detect",
    "enroll",
    "evaluate",
    "fit",
    "fit_shelves",
    "identify",
    "ops",
]

INSTALL_HINT = 'install the stack with: pip install "mmdet_aco[standalone]" (in a checkout, ".[standalone]")'

# Each public name is imported on first use. A type checker cannot follow that, so it reads the imports below.
_MODULE_OF = {
    "Auditor": "shelves.audit",
    "Identifier": "gallery.identify",
    "InputError": "io.errors",
    "Receipt": "till.receipt",
    "Till": "till.checkout",
    "checkout": "till.checkout",
    "detect": "till.detect",
    "enroll": "gallery.enroll",
    "evaluate": "till.evaluate",
    "fit": "till.fit.run",
    "fit_shelves": "shelves.fit",
    "identify": "gallery.identify",
}

if TYPE_CHECKING:
    from . import ops
    from .gallery.enroll import enroll
    from .gallery.identify import Identifier, identify
    from .io.errors import InputError
    from .shelves.audit import Auditor
    from .shelves.fit import fit_shelves
    from .till.checkout import Till, checkout
    from .till.detect import detect
    from .till.evaluate import evaluate
    from .till.fit.run import fit
    from .till.receipt import Receipt
else:

    def __getattr__(name: str) -> object:
        if name == "ops":
            return import_module(".ops", __name__)
        if name in _MODULE_OF:
            return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]


def config_path(name: str) -> str:
    """The path of an installed config, for use as another config's ``_base_``."""
    package = Path(__file__).parent
    installed = package / ".mim" / "configs"
    # A checkout without symlinks has a text file there.
    return str((installed if installed.is_dir() else package.parent / "configs") / name)


wrapt.register_post_import_hook(lambda _: import_module(".compat.kernels", __name__).install(), "mmcv")
wrapt.register_post_import_hook(lambda _: import_module("._register", __name__), "mmdet")

# A program may use mmengine for something else, and have no mmdet to register with.
if "mmengine" in sys.modules and find_spec("mmdet") and find_spec("mmcv"):
    import_module("mmdet")
