"""The `mmdet-aco` command. Nothing heavy is imported until a command runs."""

import warnings
from collections.abc import Sequence

from .errors import run_plainly
from .parser import build_parser
from .process import choose_device, configure_output, configure_process, skip_optional_imports


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    command, run = arguments.pop("command"), arguments.pop("run")

    def job() -> int | None:
        configure_output()
        if command != "doctor":  # It must run where OpenCV cannot be imported.
            configure_process()
            skip_optional_imports()
            choose_device(arguments.pop("device", None))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="(mmdet|mmengine|mmcv|torch|pkg_resources)(\\.|$)")
            return run(**arguments)

    return run_plainly(job)
