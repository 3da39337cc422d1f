"""Where labelling tools put their photos and their splits."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import unquote

from .errors import InputError, listing
from .files import PathLike
from .photos import evenly

Split = Literal["train", "val"]
Part = TypeVar("Part")

_SAMPLE = 20
_PART_OF_A_SET = re.compile(r"(train|val|test)(ing|id|idation)?(20\d\d)?|(jpeg)?images|labels|annotations")


def split_named(name: str) -> str | None:
    """The split that a file's or a folder's name stands for.

    >>> [split_named(name) for name in ("instances_Validation.json", "obj_train_data", "test2019", "festival")]
    ['val', 'train', 'test', None]
    """
    found = re.search(r"(?<![a-z])(train|val|test)(ing|id|idation)?(?![a-z])", name.lower())
    return found[1] if found else None


def part_for(split: Split, parts: Mapping[str, Part], source: PathLike) -> Part:
    """Of a set's parts by name, the one that is named for the split, or else the only one."""
    fitting = [name for name in parts if split_named(name) == split] or list(parts)
    if len(fitting) != 1:
        raise InputError(f"{source}: has {listing(parts)}, and no one part for {split}; give that part's own path")
    return parts[fitting[0]]


def files_for(split: Split, files: Sequence[Path], folder: Path) -> list[Path]:
    """Those of a folder's files that belong to the split, where its subfolders are named for splits."""
    parts: dict[str, list[Path]] = {}
    for file in files:
        part = next(filter(split_named, file.relative_to(folder).parts[:-1]), "other photos")
        parts.setdefault(part, []).append(file)
    return part_for(split, parts, folder)


def is_part_of_a_set(name: str) -> bool:
    """Whether this is what data sets call their folders.

    >>> [is_part_of_a_set(name) for name in ("train2019", "JPEGImages", "valid", "test 1", "Train set")]
    [True, True, True, False, False]
    """
    return bool(_PART_OF_A_SET.fullmatch(name.lower()))


def photo_folder(file: Path) -> Path:
    """The folder beside a COCO file that its name gives, or else the file's own folder."""
    folder = file.with_name(file.stem.removeprefix("instances_") or file.stem)
    return folder if folder.is_dir() else file.parent


def base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def is_absolute(name: str) -> bool:
    """On any system, for a path with forward slashes."""
    return bool(re.match(r"[A-Za-z]:/|/", name))


def _downloaded(name: str) -> str:
    """Label Studio may list a photo by its URL, such as ``/data/local-files/?d=shop%2Fa.jpg``."""
    return base_name(unquote(name).rpartition("?d=")[2].partition("?")[0])


def _as_uploaded(name: str) -> str:
    """Label Studio puts a few hexadecimal digits before the name of each photo that it stores."""
    return re.sub(r"^[0-9a-f]{4,8}(-|__)", "", _downloaded(name))


def _is_there(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A signed URL is too long for a file's name.
        return False


def locate_photos(file: Path, names: Sequence[str], photos: PathLike | None = None) -> tuple[Path, list[str]]:
    """The folder of a label file's photos, and their names in it.

    It is the place that holds most of them, of those that COCO, SKU-110K, CVAT and Label Studio use. A tool may name
    its own storage, so the names' folders are dropped if that finds more photos and confuses no two.

    Args:
        photos: The folder, if it is known.
    """
    roots = [Path(photos)] if photos else [photo_folder(file), file.parent, file.parent / "images"]
    if not photos:
        above, subset = file.absolute().parent.parent, file.stem.removeprefix("instances_")
        roots += [above / "images" / subset, above / "images"]
        roots += [above / subset, above] if file.absolute().parent.name.lower() == "annotations" else []

    def as_listed(root: Path, name: str) -> str:
        return base_name(name) if is_absolute(name) and not _is_there(root / name) else name

    def spelt(spelling: Callable[[str], str] | None, root: Path, some: Sequence[str]) -> list[str]:
        return [spelling(name) if spelling else as_listed(root, name) for name in some]

    sample, most = evenly(names, _SAMPLE), 0
    best: tuple[Callable[[str], str] | None, Path] = None, roots[0]
    for spelling, root in product((None, base_name, _downloaded, _as_uploaded), roots):
        found = sum(_is_there(root / name) for name in spelt(spelling, root, sample))
        if found > most and len(set(spelt(spelling, root, names))) == len(set(names)):
            most, best = found, (spelling, root)
        if most == len(sample):
            break
    return best[1], spelt(*best, names)
