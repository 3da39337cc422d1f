"""Going through many photos, for the commands that print something for each."""

from collections.abc import Callable
from pathlib import Path

from ..io.drawing import drawing_path
from ..io.errors import InputError
from ..io.files import refuse_overwrite
from ..io.photos import named_photos
from .errors import complain


def listed_photos(sources: list[str], draw: str | None) -> list[tuple[Path, str]]:
    """Each photo with its name, after checking that no drawing would overwrite a file."""
    photos = named_photos(sources)
    if draw:
        for _, name in photos:
            refuse_overwrite(drawing_path(draw, name))
    return photos


def for_each_photo(photos: list[tuple[Path, str]], handle: Callable[[Path, str], None]) -> int:
    """Return the exit code. One bad photo is named, and does not stop the others."""
    code = 0
    for path, name in photos:
        try:
            handle(path, name)
        except InputError as error:
            code = complain([str(error)])
    return code
