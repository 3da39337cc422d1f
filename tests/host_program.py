"""A program that embeds a till. It prints its settings before, after, and with those of the command line."""

import ctypes
import gc
import json
import locale
import logging
import multiprocessing
import os
import platform
import random
import signal
import sys
import warnings

# These change settings by being imported, as docs/python.md lists, so they come before the first look.
import cv2
import numpy as np
import rich.style  # noqa: F401
import scipy.sparse
import scipy.special  # noqa: F401
import threadpoolctl
import torch
import torchvision  # noqa: F401
from PIL import Image, ImageFile

requests = []


def refuse_requests(event, arguments):
    if event in ("urllib.Request", "socket.getaddrinfo", "socket.connect"):
        requests.append(event)
        raise OSError("this program makes no requests")


def maps_large_blocks():
    """Whether malloc gets a large block from the system, as glibc does unless mallopt says otherwise."""
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    block = libc.malloc(200 << 20)
    is_mapped = bool(ctypes.c_size_t.from_address(block - ctypes.sizeof(ctypes.c_size_t)).value & 2)  # IS_MMAPPED
    libc.free(ctypes.c_void_p(block))
    return is_mapped


def settings(loggers, pools):
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    found = {
        "allocator": maps_large_blocks(),
        "environment": dict(os.environ),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "logging": (logging.root.manager.disable, [(log.level, log.handlers, log.propagate) for log in loggers]),
        "warnings": (warnings.filters, warnings.showwarning),
        "threads": (torch.get_num_threads(), cv2.getNumThreads(), [threads[pool] for pool in pools]),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:]),
        "torch random": torch.get_rng_state().tolist(),
        "torch": (
            torch.get_default_dtype(),
            torch.empty(0).device,
            torch.is_grad_enabled(),
            torch.is_inference_mode_enabled(),
            torch.get_float32_matmul_precision(),
            torch.are_deterministic_algorithms_enabled(),
            torch.backends.cudnn.benchmark,
            torch.backends.mkldnn.enabled,
        ),
        "numpy": (np.geterr(), np.get_printoptions()),
        "opencv": getattr(cv2.utils, "logging", cv2).getLogLevel(),
        "pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, "HEIF" in Image.OPEN),
        "python": (sys.path, sys.getrecursionlimit(), sys.excepthook, locale.setlocale(locale.LC_ALL), os.getcwd()),
        "streams": [(id(stream), stream.errors) for stream in (sys.stdout, sys.stderr)],
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "requests": requests,
    }
    return {name: repr(value) for name, value in found.items()}


def main(model, photo):
    sys.addaudithook(refuse_requests)
    loggers = [logging.getLogger(name) for name in (None, "mmdet_aco", "PIL", "torch")]
    pools = [pool["filepath"] for pool in threadpoolctl.threadpool_info()]
    before = settings(loggers, pools)

    import mmdet_aco

    assert mmdet_aco.Till(model)(photo).image == os.path.basename(photo)
    after = settings(loggers, pools)

    from mmdet_aco.cli.process import configure_process

    configure_process()
    print(json.dumps([before, after, settings(loggers, pools)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
