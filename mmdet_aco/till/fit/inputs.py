"""Everything that `fit` is given, read and checked before any long work."""

from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from ...inference.frames import unlabelled_files
from ...io.annotations import Annotations
from ...io.coco import read_coco
from ...io.errors import InputError
from ...io.exemplars import Catalogue, read_catalogue
from ...io.files import PathLike, fingerprint
from ...io.flagged import without_guesses
from ...io.model_folder import CARD, ModelFolder
from ...io.photos import list_photos, readable_photos
from ...io.product_table import with_product_table
from ...io.sizes import with_sizes


@dataclass(frozen=True)
class FitInputs:
    catalogue: Catalogue
    stills: list[Path]
    damaged: list[Path]
    videos: list[Path]
    backgrounds: list[Path]
    labelled: Annotations | None
    val: Annotations | None
    start: ModelFolder | None

    def fingerprint(self, *settings: object, in_format_1: bool = False) -> str:
        """Damaged photos are no input, so removing one does not make this another run. Format 1 counted them."""
        stills = natsorted([*self.stills, *self.damaged], key=str) if in_format_1 else self.stills
        files = [*stills, *self.videos, *self.backgrounds]
        if self.labelled and not in_format_1:
            settings += (self.labelled.photos,)
        files += [self.labelled.source] if self.labelled else []
        files += [self.start.file(CARD)] if self.start else []
        return fingerprint(self.catalogue.fingerprint(*settings), files)


def read_inputs(
    exemplars: PathLike,
    photos: PathLike | None,
    sizes: PathLike | None,
    products: PathLike | None,
    unlabelled: PathLike,
    backgrounds: PathLike | None,
    labelled: PathLike | None,
    val: PathLike | None,
    start: PathLike | None,
) -> FitInputs:
    catalogue = read_catalogue(exemplars, photos)
    if products:
        catalogue = replace(catalogue, products=with_product_table(catalogue.products, products))
    catalogue = with_sizes(catalogue, sizes) if sizes else catalogue
    listed, videos = unlabelled_files(unlabelled)
    stills, surfaces = readable_photos(listed), readable_photos(list_photos(backgrounds)) if backgrounds else []
    trusted = without_guesses(read_coco(labelled).readable()) if labelled else None
    scored = read_coco(val).readable() if val else None
    earlier = ModelFolder(start) if start else None
    if earlier and not (earlier.card.has_gallery and earlier.card.runtime == "torch"):
        raise InputError(f"{start}: only a model that fit or enroll wrote can be continued")
    names = [*catalogue.names, *(product.name for product in earlier.card.products)] if earlier else catalogue.names
    for labels in filter(None, (trusted, scored)):
        labels.labels_in(names)
        labels.check_photos()
    damaged = [path for path in set(listed) - set(stills) if path.is_file()]
    return FitInputs(catalogue, stills, damaged, videos, surfaces, trusted, scored, earlier)
