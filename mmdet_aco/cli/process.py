"""Settings of the whole process. A command owns its process, and the library does not, so only `cli` makes them."""

import atexit
import gc
import logging
import os
import sys

import wrapt

from .allocator import keep_freed_memory

_QUIET_ENVIRONMENT = {
    # albumentations otherwise asks a server for its newest version on every import.
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
_OPTIONAL_IMPORTS = ("albumentations", "seaborn", "transformers")


def configure_process() -> None:
    """The settings that `mmdet-aco` and mim's scripts share. Call it before mmdet or transformers is imported."""
    for name, value in _QUIET_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # Importing mmdet makes millions of objects that stay, and the collector would scan them again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Only torch's detectors gain from it.
    wrapt.register_post_import_hook(lambda _: keep_freed_memory(), "mmdet")
    _configure_decoders()


def _configure_decoders() -> None:
    import cv2
    from PIL import Image

    from ..io.photos import MAX_PIXELS

    # Pillow's own limit is below what phones take.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    # OpenCV prints a warning for each back end that cannot open a camera, beside our one line.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # conda-forge's OpenCV 4.10 has it at the top level.


def configure_output() -> None:
    """Send the package's log to stderr."""
    log = logging.getLogger("mmdet_aco")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    # A name that the terminal's encoding lacks must not end a receipt.
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")


def skip_optional_imports() -> None:
    """Spare a command the libraries that mmdet and mmengine import only because they are installed.

    They are hidden while mmdet loads, which it begins with mmcv. A command that needs one imports it afterwards.
    """
    hidden: list[str] = []

    def hide(_: object) -> None:
        hidden.extend(name for name in _OPTIONAL_IMPORTS if name not in sys.modules)
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]

    def restore(_: object) -> None:
        for name in hidden:
            del sys.modules[name]

    wrapt.register_post_import_hook(hide, "mmcv")
    wrapt.register_post_import_hook(restore, "mmdet")
