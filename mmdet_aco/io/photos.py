"""Photos in and out. In memory a photo is an upright ``(H, W, 3)`` uint8 array in BGR order."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from natsort import natsorted
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from .errors import InputError
from .files import PathLike, atomic, read_bytes

register_heif_opener()

Item = TypeVar("Item")

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif"}
MAX_PIXELS = 250_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "HEIF")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"

# Pillow's own limit is below what phones take, so ours replaces it.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)


def list_photos(folder: PathLike, required: bool = True) -> list[Path]:
    """The photos under ``folder``, at any depth, in natural order. Hidden files are passed over."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [
            os.path.join(parent, name)
            for name in names
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in SUFFIXES
        ]
    if required and not found:
        raise InputError(f"{folder}: no photos in this folder")
    return [Path(name) for name in natsorted(found)]


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many of the items, evenly spaced."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def named_photos(sources: Iterable[PathLike]) -> list[tuple[Path, str]]:
    """Expand files and folders into photos, each with the name by which results refer to it."""
    found = []
    for source in map(Path, sources):
        if source.is_dir():
            found += [(path, path.relative_to(source).as_posix()) for path in list_photos(source)]
        else:
            found.append((source, source.name))
    if len({name for _, name in found}) < len(found):
        return [(path, path.as_posix()) for path, _ in found]
    return found


@contextmanager
def _opened(path: PathLike, data: bytes | None = None) -> Iterator[Image.Image]:
    try:
        with Image.open(path if data is None else io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not a photo, or damaged") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path}: cannot be decoded ({error})") from None


def _upright_size(image: Image.Image) -> tuple[int, int]:
    sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if sideways else image.size


def photo_size(path: PathLike) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with _opened(path) as image:
        return _upright_size(image)


def read_photo(path: PathLike, size: tuple[int, int] | None = None, alpha: bool = False) -> np.ndarray:
    """Decode a photo.

    Args:
        size: Width and height to resize to. A JPEG is decoded at reduced size where that is enough.
        alpha: Return a fourth channel if the photo has transparency. Otherwise it is laid on white.
    """
    data = read_bytes(path)
    cut_short = data.startswith(_JPEG_START) and not data.endswith(_JPEG_END)
    with _opened(path, data + _JPEG_END if cut_short else data) as image:
        if size:
            image.draft(None, size if _upright_size(image) == image.size else (size[1], size[0]))
        # libjpeg paints what is missing mid-grey. A sliver is harmless; more would hide products.
        if cut_short and (np.asarray(image)[int(image.height * 0.97) - 17 :] == 128).all():
            raise EOFError("much of the file is missing")
        ImageOps.exif_transpose(image, in_place=True)
        pixels = _to_bgr(image, alpha)
    return resize(pixels, size) if size else pixels


def _to_bgr(image: Image.Image, alpha: bool) -> np.ndarray:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if alpha:
            return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGBA2BGRA)
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return cv2.cvtColor(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), cv2.COLOR_RGB2BGR)


def size_of(pixels: np.ndarray) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def with_long_side(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    return scaled(size, long_side / max(size))


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if size_of(pixels) == tuple(size):
        return pixels
    shrinking = size[0] < 0.7 * pixels.shape[1]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def encode_photo(pixels: np.ndarray, suffix: str = ".jpg", quality: int = 92) -> bytes:
    options = [] if suffix == ".png" else [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def write_photo(path: PathLike, pixels: np.ndarray) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(encode_photo(pixels, Path(path).suffix))
