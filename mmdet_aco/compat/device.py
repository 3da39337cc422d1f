"""mmengine on the device that this package chose.

mmengine chooses once, when it is imported, and has no setting for it. On Apple silicon it takes MPS.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from mmengine.device import utils

from ..ops.precision import default_device


@contextmanager
def on_default_device() -> Iterator[None]:
    """Within this block, a Runner puts its model and its checkpoints on ``default_device``."""
    device, its_own = default_device(), utils.DEVICE
    utils.DEVICE = device.type
    try:
        with torch.cuda.device(device) if device.type == "cuda" and device.index is not None else nullcontext():
            yield
    finally:
        utils.DEVICE = its_own
