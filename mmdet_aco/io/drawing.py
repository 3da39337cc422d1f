"""Boxes and captions on photos."""

import logging
import shutil
import subprocess
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .errors import printable
from .files import PathLike
from .photos import resize, size_of, with_long_side

GREEN, AMBER, RED = (60, 170, 40), (0, 150, 235), (50, 50, 220)
_MIN_SIDE = 720

log = logging.getLogger(__name__)


@lru_cache(maxsize=256)
def _font(beyond_ascii: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """An installed font that has these characters, as fontconfig finds it."""
    if beyond_ascii:
        charset = " ".join(f"{ord(char):x}" for char in f"a{beyond_ascii}")
        command = ["fc-list", "--format=%{file}\\n", f":scalable=true:charset={charset}"]
        files = subprocess.run(command, capture_output=True, text=True).stdout if shutil.which("fc-list") else ""
        if files:
            return ImageFont.truetype(min(files.splitlines(), key=len), size)
        log.warning("no installed font has %s: install fontconfig and the Noto fonts", beyond_ascii)
    return ImageFont.load_default(size)


def _caption(draw: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int, fill: tuple[int, ...]) -> None:
    text = printable(text)
    font = _font("".join(sorted({char for char in text if not char.isascii()})), size)
    width = draw.textlength(text, font) + 6
    x = max(0, min(x, draw.im.size[0] - width))
    draw.rectangle((x, y, x + width, y + size * 1.3), fill)
    draw.text((x + 3, y), text, "white", font)


def draw_boxes(
    photo: np.ndarray,
    boxes: Sequence[np.ndarray] | np.ndarray,
    captions: Sequence[str] = (),
    colours: Sequence[tuple[int, int, int]] = (),
    footer: Sequence[str] = (),
    text_size: int | None = None,
) -> np.ndarray:
    """A copy of the photo, enlarged if it is small, with its boxes and with lines of text below it."""
    scale = max(1, _MIN_SIDE / max(photo.shape[:2]))
    canvas = resize(photo, with_long_side(size_of(photo), round(scale * max(photo.shape[:2]))))
    size, height = text_size or max(12, max(canvas.shape[:2]) // 52), canvas.shape[0]
    room = round(size * 1.3 * len(footer))
    image = Image.fromarray(cv2.copyMakeBorder(canvas, 0, room, 0, 0, cv2.BORDER_CONSTANT, value=(40, 40, 40)))
    draw, corners = ImageDraw.Draw(image), np.reshape(boxes, (-1, 4)) * scale
    for index, box in enumerate(corners):
        draw.rectangle(box.tolist(), outline=colours[index] if colours else GREEN, width=max(2, size // 8))
    for index, text in enumerate(captions):
        if text:
            _caption(draw, corners[index, 0], corners[index, 1], text, size, colours[index] if colours else GREEN)
    for row, text in enumerate(footer):
        _caption(draw, 0, height + row * size * 1.3, text, size, (40, 40, 40))
    return np.array(image)


def drawing_path(folder: PathLike, name: str) -> Path:
    """Where a photo's drawing goes: inside ``folder`` whatever the name, and apart from every other's."""
    flat = "__".join(part for part in Path(name).parts if part != Path(name).anchor)
    return Path(folder, flat if flat.endswith(".jpg") else f"{flat}.jpg")
