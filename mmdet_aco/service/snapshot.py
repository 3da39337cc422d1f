"""`snapshot`: what a service has learnt and kept, as the ordinary files that `fit --start` takes."""

import logging
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from sqlalchemy import Connection

from ..gallery import pictures
from ..gallery.calibration import fit_gallery
from ..gallery.enroll import write_enrolled
from ..io.errors import InputError, listing, printable
from ..io.exemplars import Catalogue, Exemplar, read_catalogue
from ..io.files import PathLike, atomic, refuse_overwrite
from ..structures import Product
from ..synthesis.cutout import SEGMENTER, cut_out
from ..synthesis.cutout_folder import write_cutouts
from .data_folder import DATA, SHOP_FILE, SQLITE_FILE, open_shop
from .model import ShopModel, cutout_exemplar
from .storage import catalogue, ledger
from .taught_till import TaughtTill, TillState

log = logging.getLogger(__name__)


def _products(till: TaughtTill) -> list[Product]:
    """Those that the till knows by sight, with the groups and sizes that the model gave them."""
    given = dict(zip(till.own_ids, till.model.folder.card.products, strict=True))
    return [
        replace(own, group=before.group, size_mm=before.size_mm) if (before := given.get(int(own.id))) else own
        for own in till.now.reader.card.products
    ]


def _added_photos(connection: Connection, now: TillState, folder: Path) -> list[Exemplar]:
    photos = [(id_, label) for owner, label in now.labels.items() for id_ in now.products[owner].photos]
    found = [(id_, catalogue.photo(connection, id_), label) for id_, label in photos]
    return [cutout_exemplar(folder, f"added-{id_}.png", png, label) for id_, png, label in found if png]


def _under_todays_names(till: TaughtTill, given: Catalogue, added: list[Exemplar]) -> list[Exemplar]:
    """The exemplars of the model's own catalogue, less those of retired products and those that are ``added`` too."""
    names = [product.name for product in till.model.folder.card.products]
    ids = {name: product.id for name, product in till.now.products.by_name.items()}
    ids |= zip(names, till.own_ids, strict=True)
    if strangers := [name for name in given.names if name not in ids]:
        log.warning("%s: the service has no product %s; left out", given.source, printable(listing(strangers)))
    labels = [till.now.labels.get(ids.get(name, -1)) for name in given.names]
    taken = {view.photo.name for view in added}
    return [
        replace(view, label=label)
        for view in given.exemplars
        if (label := labels[view.label]) is not None and view.photo.name not in taken
    ]


def _write_model(till: TaughtTill, products: list[Product], added: pictures.Pictures, out: Path) -> None:
    views = till.all_views()
    own = {product.name: till.pictures.get(int(product.id), ()) for product in products}
    write_enrolled(till.model.folder, out, products, views, fit_gallery(views, till.model.crops), own, added)


def _write_sales(connection: Connection, shop: str, now: TillState, out: Path) -> int:
    """The kept photos, and their sales in a workbook, where a name that starts like a formula can stay text."""
    book, count = Workbook(write_only=True), 0
    sheet = book.create_sheet("sales")
    sheet.append(["photo", "product", "quantity"])
    for basket, jpeg in ledger.photographed_sales(connection, shop):
        count += 1
        (out / "photos").mkdir(exist_ok=True)
        (out / "photos" / f"{basket.id}.jpg").write_bytes(jpeg)
        for id_, quantity in basket.sold.items():
            name = WriteOnlyCell(sheet, printable(now.products[id_].name))
            name.data_type = "s"
            sheet.append([f"{basket.id}.jpg", name, quantity])
    book.save(out / "sales.xlsx")
    if not count:
        (out / "sales.xlsx").unlink()
    return count


def snapshot(
    model: PathLike,
    out: PathLike,
    exemplars: PathLike | None = None,
    photos: PathLike | None = None,
    segmenter: str | None = SEGMENTER,
    data: PathLike = DATA,
    database: str | None = None,
) -> None:
    """Write ``model``, ``exemplars.json``, and if the shop keeps photos, ``photos`` and ``sales.xlsx``.

    Args:
        model: The one that is served, or the one that it was exported from. The service may go on running.
        exemplars: Its catalogue, to be joined with the added photos.
    """
    refuse_overwrite(out)
    if not Path(data, SHOP_FILE).exists():
        raise InputError(f"{data}: no service has used this folder; give the --data that serve was given")
    if not (database or Path(data, SQLITE_FILE).exists()):
        raise InputError(f"{data}: has no database of its own; give the --database that serve was given")
    served, given = ShopModel(model), read_catalogue(exemplars, photos) if exemplars else None
    if not served.can_learn:
        raise InputError(f"{model}: has no gallery, so a service teaches it nothing; only models from fit do")
    if Path(out).resolve().is_relative_to(served.folder.path.resolve()):
        raise InputError(f"{out}: lies inside the model, which snapshot leaves untouched")
    shop, opened = open_shop(Path(data), database, None)
    with closing(opened), atomic(out) as folder, tempfile.TemporaryDirectory() as scratch:
        with opened.reading() as connection:
            if not catalogue.knows_model(connection, served.id):
                raise InputError(f"{model}: has not been served with this database, so it has learnt nothing there")
        till = TaughtTill(shop, served, opened, with_retired=False)
        products, cutouts = _products(till), folder / "exemplars"
        cutouts.mkdir(parents=True)
        with opened.reading() as connection:
            added = Catalogue(cutouts, cutouts, products, _added_photos(connection, till.now, cutouts))
            sales = _write_sales(connection, shop, till.now, folder)
        _write_model(till, products, pictures.pictures_of(added), folder / "model")
        given = given and cut_out(given, Path(scratch), segmenter).catalogue
        joined = [*(_under_todays_names(till, given, added.exemplars) if given else ()), *added.exemplars]
        _write_catalogue(replace(given or added, products=products, exemplars=joined), folder / "exemplars.json")
    learnt = sum(len(till.now.learnt.get(id_, ())) for id_ in till.now.labels)
    summary = "%s: %d products, %d added photos, %d items learnt from sales, and %d sales with their photos"
    log.info(summary, out, len(products), len(added.exemplars), learnt, sales)


def _write_catalogue(joined: Catalogue, file: Path) -> None:
    """It lists only the products that it has photos of. The added photos are in place already."""
    if not (shown := sorted({view.label for view in joined.exemplars})):
        file.with_suffix("").rmdir()
        return
    label_of, photo_ids = {label: new for new, label in enumerate(shown)}, dict[str, int]()
    exemplars = []
    for view in joined.exemplars:
        photo = replace(view.photo, id=photo_ids.setdefault(view.photo.name, len(photo_ids) + 1))
        exemplars.append(replace(view, photo=photo, label=label_of[view.label]))
    write_cutouts(replace(joined, products=[joined.products[label] for label in shown], exemplars=exemplars), file)
