"""Everything that `fit` is given, read and checked before any long work."""

from dataclasses import dataclass
from pathlib import Path

from ...inference.frames import unlabelled_files
from ...io.annotations import Annotations
from ...io.coco import read_coco
from ...io.errors import InputError
from ...io.exemplars import Catalogue, read_catalogue
from ...io.files import PathLike, fingerprint
from ...io.model_folder import CARD, ModelFolder
from ...io.photos import list_photos, photo_size
from ...io.sizes import with_sizes


@dataclass(frozen=True)
class FitInputs:
    catalogue: Catalogue
    stills: list[Path]
    videos: list[Path]
    backgrounds: list[Path]
    labelled: Annotations | None
    val: Annotations | None
    start: ModelFolder | None

    def fingerprint(self, *settings: object) -> str:
        files = [*self.stills, *self.videos, *self.backgrounds]
        files += [self.labelled.source] if self.labelled else []
        files += [self.start.file(CARD)] if self.start else []
        return fingerprint(self.catalogue.fingerprint(*settings), files)


def read_inputs(
    exemplars: PathLike,
    photos: PathLike | None,
    sizes: PathLike | None,
    unlabelled: PathLike,
    backgrounds: PathLike | None,
    labelled: PathLike | None,
    val: PathLike | None,
    start: PathLike | None,
) -> FitInputs:
    catalogue = read_catalogue(exemplars, photos)
    catalogue = with_sizes(catalogue, sizes) if sizes else catalogue
    stills, videos = unlabelled_files(unlabelled)
    surfaces = list_photos(backgrounds) if backgrounds else []
    for path in (*stills, *surfaces):
        photo_size(path)
    trusted, scored = (read_coco(file) if file else None for file in (labelled, val))
    for labels in filter(None, (trusted, scored)):
        labels.labels_in(catalogue.names)
        labels.check_photos()
    earlier = ModelFolder(start) if start else None
    if earlier and not (earlier.card.has_gallery and earlier.card.runtime == "torch"):
        raise InputError(f"{start}: only a model that fit or enroll wrote can be continued")
    return FitInputs(catalogue, stills, videos, surfaces, trusted, scored, earlier)
