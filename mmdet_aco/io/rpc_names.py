"""The names of RPC's turntable photos."""

import re
from dataclasses import dataclass

_NAME = re.compile(r"(?:.*/)?(\d+)(~[A-Z])?([-~]back)?_camera(\d)-(\d+)\.\w+")


@dataclass(frozen=True)
class TurntableView:
    barcode: str
    packaging: str
    back: bool
    camera: int
    step: int


def parse_rpc_name(name: str) -> TurntableView | None:
    """What a file name says about its view, or None if it is not one of RPC's.

    >>> parse_rpc_name("038900004095~A~back_camera2-31.jpg")
    TurntableView(barcode='038900004095', packaging='A', back=True, camera=2, step=31)
    """
    if not (found := _NAME.fullmatch(name)):
        return None
    barcode, packaging, back, camera, step = found.groups("")
    return TurntableView(barcode, packaging[1:], bool(back), int(camera), int(step))
