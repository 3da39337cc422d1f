"""Sparing a command the libraries that mmdet and mmengine import only because they are installed."""

import sys

import wrapt

_OPTIONAL = ("albumentations", "seaborn", "transformers")


def skip_optional_imports() -> None:
    """Hide them while mmdet loads, which it begins with mmcv. A command that needs one imports it afterwards."""
    hidden: list[str] = []

    def hide(_: object) -> None:
        hidden.extend(name for name in _OPTIONAL if name not in sys.modules)
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]

    def restore(_: object) -> None:
        for name in hidden:
            del sys.modules[name]

    wrapt.register_post_import_hook(hide, "mmcv")
    wrapt.register_post_import_hook(restore, "mmdet")
