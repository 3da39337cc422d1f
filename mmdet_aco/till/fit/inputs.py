"""Everything that `fit` is given, read and checked before any long work."""

from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from ...gallery.products import merged_products
from ...inference.frames import unlabelled_files
from ...io.annotations import Annotations
from ...io.errors import InputError, listing
from ...io.exemplars import Catalogue, read_catalogue
from ...io.files import PathLike, fingerprint
from ...io.flagged import without_guesses
from ...io.labels import read_labels
from ...io.model_folder import CARD, ModelFolder
from ...io.photos import list_photos, readable_photos
from ...io.product_table import with_product_table
from ...io.sales import SalesLog, read_sales
from ...io.sizes import with_sizes
from ...structures import Product


@dataclass(frozen=True)
class FitInputs:
    """``products`` are the catalogue's, then the others of the model being continued, then the others of the log."""

    catalogue: Catalogue | None
    products: list[Product]
    sales: SalesLog | None
    stills: list[Path]
    damaged: list[Path]
    videos: list[Path]
    backgrounds: list[Path]
    labelled: Annotations | None
    val: Annotations | None
    start: ModelFolder | None

    @property
    def new_names(self) -> list[str]:
        """Of the products that only the log has."""
        known = _catalogue_first(self.catalogue.products if self.catalogue else [], self.start)
        return [product.name for product in self.products[len(known) :]]

    def fingerprint(self, *settings: object, in_format_1: bool = False) -> str:
        """Damaged photos are no input, so removing one does not make this another run. Format 1 counted them."""
        stills = natsorted([*self.stills, *self.damaged], key=str) if in_format_1 else self.stills
        files = [*stills, *self.videos, *self.backgrounds]
        if self.labelled and not in_format_1:
            settings += (self.labelled.photos,)
        files += self.labelled.files if self.labelled else []
        files += [self.start.file(CARD)] if self.start else []
        if self.sales:
            files.append(self.sales.path)
            settings += (self.products,)
        return fingerprint(self.catalogue.fingerprint(*settings) if self.catalogue else settings, files)


def _catalogue_first(catalogue: list[Product], earlier: ModelFolder | None) -> list[Product]:
    if earlier is None:
        return catalogue
    position = {product.name: label for label, product in enumerate(catalogue)}
    merged = merged_products(earlier.card.products, catalogue)
    return sorted(merged, key=lambda product: position.get(product.name, len(position)))


def _read_log(path: PathLike, known: list[Product], table: PathLike | None, continued: bool) -> SalesLog:
    """``table`` gives codes to the products, where there is no catalogue for it to have gone with."""
    if table and known:
        known, table = with_product_table(known, table), None
    log = read_sales(path, known)
    sold = {name for sale in log.sales for name in sale.counts}
    # A model may be continued with a new range, but a log of bare codes probably holds the products that it has.
    only_codes = all(one.name in (one.sku, one.barcode) or one.name.isdigit() for one in log.products[len(known) :])
    if known and sold.isdisjoint(product.name for product in known) and (only_codes or not continued):
        raise InputError(
            f"{path}: sells {listing((product.name for product in log.products[len(known) :]), 2)}, and none of "
            f"{listing((product.name for product in known), 2)}; give those their SKUs or barcodes with --products"
        )
    return replace(log, products=with_product_table(log.products, table)) if table else log


def read_inputs(
    exemplars: PathLike | None,
    sales: PathLike | None,
    photos: PathLike | None,
    sizes: PathLike | None,
    products: PathLike | None,
    unlabelled: PathLike,
    backgrounds: PathLike | None,
    labelled: PathLike | None,
    val: PathLike | None,
    start: PathLike | None,
) -> FitInputs:
    if not (exemplars or sales):
        raise InputError("give --exemplars, --sales or both")
    earlier = ModelFolder(start) if start else None
    if earlier and not (earlier.card.has_gallery and earlier.card.runtime == "torch"):
        raise InputError(f"{start}: only a model that fit or enroll wrote can be continued")
    catalogue = read_catalogue(exemplars, photos) if exemplars else None
    if catalogue and products:
        catalogue = replace(catalogue, products=with_product_table(catalogue.products, products))
    catalogue = with_sizes(catalogue, sizes) if catalogue and sizes else catalogue
    known = _catalogue_first(catalogue.products if catalogue else [], earlier)
    log = _read_log(sales, known, None if catalogue else products, earlier is not None) if sales else None
    known = log.products if log else known
    listed, videos = unlabelled_files(unlabelled)
    stills, surfaces = readable_photos(listed), readable_photos(list_photos(backgrounds)) if backgrounds else []
    trusted = without_guesses(read_labels(labelled, split="train").to_train_on().readable()) if labelled else None
    scored = read_labels(val).to_score().readable() if val else None
    for labels in filter(None, (trusted, scored)):
        # A log need not have sold all that the val photos show.
        if not (log and labels is scored):
            labels.labels_in([product.name for product in known])
        labels.check_photos()
    damaged = [path for path in set(listed) - set(stills) if path.is_file()]
    return FitInputs(catalogue, known, log, stills, damaged, videos, surfaces, trusted, scored, earlier)
