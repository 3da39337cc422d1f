"""Turning expected failures into one line and an exit code."""

import sys
from collections.abc import Callable

from .. import INSTALL_HINT
from ..io.errors import InputError

_STACK = ("torch", "torchvision", "mmcv", "mmdet", "mmengine", "transformers", "pkg_resources")
_ONNX_HINT = 'install the extra with: pip install "mmdet_aco[onnx]" (in a checkout, ".[onnx]")'
_SERVE = ("alembic", "fastapi", "prometheus_client", "psycopg", "sqlalchemy", "uvicorn")
_HINTS = dict.fromkeys(_STACK, INSTALL_HINT) | dict.fromkeys(("onnx", "onnxruntime"), _ONNX_HINT)
_HINTS |= dict.fromkeys(_SERVE, _ONNX_HINT.replace("[onnx]", "[serve]"))


def complain(failures: list[str]) -> int:
    """Print each failure on one line, and return 1 if there are any."""
    for failure in failures:
        print(f"error: {' '.join(failure.splitlines())}", file=sys.stderr)
    return int(bool(failures))


def run_plainly(job: Callable[[], int | None]) -> int:
    """Run a command. Bad input exits with 2, Ctrl-C with 130, and other expected failures with 1."""
    try:
        return job() or 0
    except InputError as error:
        # An error from a data loader's worker arrives wrapped in that worker's traceback.
        message, code = str(error).strip().rpartition("InputError: ")[2], 2
    except KeyboardInterrupt:
        message, code = "interrupted; finished work is kept, and the run can resume", 130
    except ModuleNotFoundError as error:
        if error.name not in _HINTS:
            raise
        message, code = f"{error.name} is not installed: {_HINTS[error.name]}", 1
    except (OSError, FloatingPointError) as error:
        message, code = str(error), 1
    complain([message])
    return code
