"""Settings of the whole process. A command owns its process, and the library does not, so only `cli` makes them."""

import atexit
import gc
import logging
import os
import re
import sys

import wrapt

from ..compat.no_requests import SWITCHES
from ..io.errors import InputError
from .allocator import keep_freed_memory

_QUIET_ENVIRONMENT = {
    **dict.fromkeys(SWITCHES, "1"),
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


def choose_device(name: str | None) -> None:
    """Have ``default_device`` give this one, here and in child processes. None leaves the choice as it is."""
    if not (name := name or os.environ.get("MMDET_ACO_DEVICE")):
        return
    if not (parts := re.fullmatch(r"cpu|mps|cuda(?::(0|[1-9][0-9]*))?", name)):
        raise InputError(f"the device must be cpu, cuda, cuda:N or mps, not {name}")
    if name != "cpu":  # An ONNX till has no torch.
        import torch

        if not (torch.backends.mps.is_available() if name == "mps" else int(parts[1] or 0) < torch.cuda.device_count()):
            raise InputError(f"torch {torch.__version__} finds no device {name}; `mmdet-aco doctor` says more")
    os.environ["MMDET_ACO_DEVICE"] = name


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
