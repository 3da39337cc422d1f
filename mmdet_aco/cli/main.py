"""The `mmdet-aco` command. Nothing heavy is imported until a command runs."""

import logging
import sys
import warnings
from collections.abc import Sequence

from .errors import run_plainly
from .parser import build_parser
from .startup import skip_optional_imports


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    name = arguments.pop("command").replace("-", "_")
    log = logging.getLogger("mmdet_aco")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    # A name that the terminal's encoding lacks must not end a receipt.
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")

    skip_optional_imports()

    def job() -> int | None:
        from . import commands

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="(mmdet|mmengine|mmcv|torch|pkg_resources)(\\.|$)")
            return getattr(commands, name)(**arguments)

    return run_plainly(job)
