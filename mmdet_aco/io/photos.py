"""Photos in and out. In memory a photo is an upright ``(H, W, 3)`` uint8 array in BGR order."""

import io
import logging
import os
import re
import struct
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeVar

import cv2
import numpy as np
from natsort import natsorted
from pi_heif import HeifImageFile
from PIL import ExifTags, Image, ImageFile, ImageOps
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from .errors import InputError
from .files import PathLike, atomic, read_bytes

log = logging.getLogger(__name__)

Item = TypeVar("Item")

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".avif"}
MAX_PIXELS = 250_000_000
MAX_ASPECT_RATIO = 100
# Each format's first bytes and its reader. Image.open would need two changes to the whole process: a HEIF plugin, and
# a higher Image.MAX_IMAGE_PIXELS, which is below what phones take.
_READERS = (
    (rb"\xff\xd8\xff", JpegImageFile),
    (rb"\x89PNG", PngImageFile),
    (rb"RIFF....WEBP", WebPImageFile),
    (rb"BM", BmpImageFile),
    (rb"II|MM", TiffImageFile),
    (rb"....ftyp.{0,24}avi[fs]", AvifImageFile),
    (rb"....ftyp", HeifImageFile),
)
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
# Within a JPEG's pixel data, 0xFF is followed only by a zero, a restart marker or padding.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_QUALITY = 92
_PIXEL_LIMIT = threading.Lock()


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


def as_text(file_name: str) -> str:
    """Spell out the bytes of a name that is not UTF-8. Python keeps them as surrogates, which no text file can hold."""
    return file_name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def named_photos(sources: Iterable[PathLike]) -> list[tuple[Path, str]]:
    """Expand files and folders into photos, each with the name by which results refer to it."""
    found = []
    for source in map(Path, sources):
        if source.is_dir():
            found += [(path, path.relative_to(source).as_posix()) for path in list_photos(source)]
        else:
            found.append((source, source.name))
    if len({name for _, name in found}) < len(found):
        found = [(path, path.as_posix()) for path, _ in found]
    return [(path, as_text(name)) for path, name in found]


@contextmanager
def _own_pixel_limit() -> Iterator[None]:
    """From 13.1, Pillow applies its limit to a JPEG's header, and has only the one setting. It is put back at once."""
    with _PIXEL_LIMIT:
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


def _identified(file: IO[bytes]) -> ImageFile.ImageFile:
    start = file.read(40)
    file.seek(0)
    for signature, reader in _READERS:
        if re.match(signature, start, re.DOTALL):
            with _own_pixel_limit() if reader is JpegImageFile else nullcontext():
                return reader(file)
    raise Image.UnidentifiedImageError


@contextmanager
def _opened(path: PathLike, data: bytes | None = None) -> Iterator[ImageFile.ImageFile]:
    try:
        with open(path, "rb") if data is None else io.BytesIO(data) as file, _identified(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels")
            if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
                raise InputError(f"{path}: is {image.width}x{image.height}, which is too narrow for a photo")
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        # The readers of TIFF and WebP apply Pillow's limit themselves.
        raise InputError(f"{path}: more pixels than PIL.Image.MAX_IMAGE_PIXELS allows; save it as JPEG") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not a photo, or damaged") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"{path}: damaged, and cannot be decoded ({' '.join(str(error).split())})") from None


def _upright_size(image: Image.Image) -> tuple[int, int]:
    if isinstance(image, TiffImageFile) and ExifTags.Base.Orientation in image.tag_v2:
        return image.size  # Pillow has turned it already.
    sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if sideways else image.size


def photo_size(path: PathLike, data: bytes | None = None) -> tuple[int, int]:
    """Upright width and height, from the header alone. With the file's ``data``, ``path`` only names it."""
    with _opened(path, data) as image:
        return _upright_size(image)


def is_stored_sideways(path: PathLike) -> bool:
    """Whether its EXIF swaps the width and the height, as that of a phone's portrait photo does."""
    with _opened(path) as image:
        return _upright_size(image) != image.size


def exif_time(path: PathLike) -> str:
    """When its EXIF data says that it was taken, by the camera's clock, such as ``2027:01:04 09:30:00``."""
    with _opened(path) as image:
        exif = image.getexif()
        stamp = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal) or exif.get(ExifTags.Base.DateTime)
    return str(stamp or "")


def pixel_count(path: PathLike, data: bytes) -> int:
    """Quicker than ``photo_size``, for which Pillow decodes a PNG in search of its EXIF."""
    with _opened(path, data) as image:
        return image.width * image.height


def read_photo(path: PathLike, size: tuple[int, int] | None = None, alpha: bool = False) -> np.ndarray:
    """Decode a photo.

    Args:
        size: Width and height to resize to. A JPEG is decoded at reduced size where that is enough.
        alpha: Return a fourth channel if the photo has transparency. Otherwise it is laid on white.
    """
    return decode_photo(path, read_bytes(path), size, alpha)


def decode_photo(path: PathLike, data: bytes, size: tuple[int, int] | None = None, alpha: bool = False) -> np.ndarray:
    """``read_photo`` for a file's ``data``. ``path`` only names it."""
    cut_short = data.startswith(_JPEG_START) and not data.endswith(_JPEG_END)
    # An interrupted copy can leave zeros in place of the rest.
    with _opened(path, data.rstrip(b"\0") + _JPEG_END if cut_short else data) as image:
        full_height = image.height
        if size:
            image.draft(None, size if _upright_size(image) == image.size else (size[1], size[0]))
        # libjpeg paints what is missing mid-grey, in rows of 16 pixels. A sliver is harmless; more would hide products.
        last_needed = max(0, int(image.height * (0.97 - 16 / full_height)) - 1)
        if cut_short and (np.asarray(image)[last_needed:] == 128).all():
            raise EOFError("much of the file is missing")
        ImageOps.exif_transpose(image, in_place=True)
        pixels = _to_bgr(image, alpha)
    return resize(pixels, size) if size else pixels


def _damage(path: Path) -> InputError | None:
    """Why ``read_photo`` would fail. A JPEG whose pixel data runs unbroken to its end marker needs no decoding."""
    try:
        data = read_bytes(path)
        with _opened(path, data) as image:
            # Opening stops where the pixel data starts.
            start = image.fp.tell() if isinstance(image, JpegImageFile) and image.fp else None
        if start and (marker := _JPEG_MARKER.search(data, start)) and marker[0] == _JPEG_END:
            # Only the decoder checks the tables in the header. Without pixel data it has little else to do.
            with _opened(path, data[:start] + _JPEG_END) as header:
                header.draft(None, (1, 1))
                header.load()
        else:
            read_photo(path)
    except InputError as error:
        return error
    except OSError as error:
        return InputError(f"{path}: cannot be read ({error.strerror})")
    return None


def readable_photos(paths: Sequence[Path]) -> list[Path]:
    """The training photos that can be read, in their order. Each of the others is named in a warning.

    Raises InputError if many are damaged or missing: more than half, or more than both five and a tenth.
    """
    with ThreadPoolExecutor(min(4, cv2.getNumberOfCPUs())) as pool:
        errors = list(pool.map(_damage, paths))
    damaged = list(filter(None, errors))
    if len(damaged) > min(len(paths) / 2, max(5, len(paths) / 10)):
        raise InputError(f"{damaged[0]}; {len(damaged)} of {len(paths)} photos cannot be read, too many to skip")
    for error in damaged:
        log.warning("%s; skipped", error)
    return [path for path, error in zip(paths, errors, strict=True) if error is None]


def _to_bgr(image: Image.Image, alpha: bool) -> np.ndarray:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if alpha:
            return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGBA2BGRA)
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return cv2.cvtColor(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), cv2.COLOR_RGB2BGR)


def checked_array(photo: object) -> np.ndarray:
    """A caller's photo in memory."""
    if not isinstance(photo, np.ndarray):
        raise InputError(f"a photo must be a path or an array, not {type(photo).__name__}")
    if photo.ndim != 3 or photo.shape[2] != 3 or photo.dtype != np.uint8 or not photo.size:
        raise InputError(f"a photo must be (H, W, 3) uint8 in BGR order, not {photo.shape} {photo.dtype}")
    return photo


def size_of(pixels: np.ndarray) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def in_region(picture: np.ndarray, region: Sequence[int] | None, name: str) -> np.ndarray:
    """The part ``x1, y1, x2, y2`` of a picture, which shares its pixels."""
    if region is None:
        return picture
    (left, top, right, bottom), (width, height) = region, size_of(picture)
    if not (0 <= left <= right - 32 <= width - 32 and 0 <= top <= bottom - 32 <= height - 32):
        raise InputError(f"{name}: the region {list(region)} is outside its {width}x{height} frame, or tiny")
    return picture[top:bottom, left:right]


def scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def with_long_side(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    return scaled(size, long_side / max(size))


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if size_of(pixels) == tuple(size):
        return pixels
    shrinking = size[0] < 0.7 * pixels.shape[1]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def encode_photo(pixels: np.ndarray, suffix: str = ".jpg", quality: int = _QUALITY) -> bytes:
    options = [] if suffix == ".png" else [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def write_photo(path: PathLike, pixels: np.ndarray) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(encode_photo(pixels, Path(path).suffix))


def write_commented_jpeg(path: PathLike, pixels: np.ndarray, comment: bytes) -> None:
    with atomic(path) as scratch:
        image, encoded = Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)), io.BytesIO()
        image.save(encoded, "JPEG", quality=_QUALITY, comment=comment)
        scratch.write_bytes(encoded.getvalue())


def photo_comment(path: PathLike) -> bytes:
    with _opened(path) as image:
        return image.info.get("comment", b"")
