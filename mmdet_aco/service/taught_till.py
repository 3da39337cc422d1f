"""The served model with all that the database adds to it: names, added photos, and the items that sales have named."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from safetensors.numpy import load
from tqdm import tqdm

from ..gallery.calibration import fit_gallery
from ..gallery.gallery import Gallery
from ..gallery.taught import with_taught
from ..gallery.views import Views
from ..inference.detector import Detector
from ..till.reader import Reader
from .learning import SoldItem, sold_views
from .model import Row, ShopModel
from .products import Products
from .storage import catalogue, learnt
from .storage.database import Database


@dataclass(frozen=True)
class _Fit:
    """A gallery of catalogue photos. ``ids`` has each label's product, and ``photos`` the added ones with theirs."""

    ids: list[int]
    photos: dict[int, int]
    views: Views | None
    gallery: Gallery | None


@dataclass(frozen=True)
class TillState:
    """All that a basket is read with. A change makes a new one, so a reading never sees half of it.

    Attributes:
        labels: By product id, the label of each that the reader can name.
        views: The reader's catalogue photos, if it has a gallery.
        sold: The exemplars that it has from sales, if there are any.
        learnt: By product id, the ids of the items that those are made of, oldest first.
    """

    products: Products
    reader: Reader
    labels: Mapping[int, int]
    views: Views | None
    sold: Views | None
    learnt: Mapping[int, Sequence[int]]


class TaughtTill:
    """``now`` follows from the model and the database alone, so a restart changes nothing and an undo is exact."""

    def __init__(self, shop: str, model: ShopModel, database: Database) -> None:
        self.shop, self.model, self._database = shop, model, database
        labels = model.folder.card.products
        self.own_ids = catalogue.product_ids_of(database, model.id, labels)
        self.pictures = {id_: model.pictures.get(one.name, ()) for id_, one in zip(self.own_ids, labels, strict=True)}
        self._as_given = _Fit(self.own_ids, {}, model.views if model.can_learn else None, model.reader.gallery)
        self._fit, self._version = self._as_given, -1
        self._photo_rows: dict[int, Row] = {}
        self._learnt: dict[int, SoldItem] = {}
        # A refit takes seconds, and holds only the first.
        self._refitting, self._publishing = threading.Lock(), threading.Lock()
        with database.reading() as connection:
            self._products = catalogue.read_products(connection)
        self.follow_sales()
        self.follow_catalogue()

    def follow_catalogue(self) -> None:
        """Take up any change that this shop or another has made to the products."""
        with self._refitting:
            with self._database.reading() as connection:
                if catalogue.version(connection) == self._version:
                    return
                products = catalogue.read_products(connection)
            with self._publishing:  # A price or a name need not wait for the gallery.
                self._products = products
                self._publish(self.now.reader.gallery, self.now.sold)
            if (fit := self._fitted(products)) is not self._fit:
                with self._publishing:
                    self._fit = fit
                    self._publish(*self._taught())
            self._version = products.version

    def follow_sales(self) -> None:
        """Take up the items that sales have added or taken back."""
        with self._publishing:
            with self._database.reading() as connection:
                ids = learnt.ids(connection, self.shop, self.model.id)
                rows = learnt.rows(connection, set(ids) - self._learnt.keys())
                new = {row.id: SoldItem.stored(row.basket_id, row.product_id, row.arrays) for row in rows}
            known = self._learnt | new
            self._learnt = {id_: known[id_] for id_ in ids if id_ in known}
            self._publish(*self._taught())

    def _taught(self) -> tuple[Gallery | None, Views | None]:
        gallery = self._fit.gallery
        if gallery is None or (sold := sold_views(gallery, self._fit.ids, self._learnt.values())) is None:
            return gallery, None
        return with_taught(gallery, sold), sold

    def _publish(self, gallery: Gallery | None, sold: Views | None) -> None:
        given, ids, by_product = self.model.reader, self._fit.ids, defaultdict(list)
        card = replace(given.card, products=[self._products[id_].plain() for id_ in ids])
        policy = given.policy if self._fit is self._as_given else self.model.policy_after_enrolment
        reader = replace(given, detector=Detector(given.detector.network, card), policy=policy, gallery=gallery)
        for id_, item in self._learnt.items():
            by_product[item.product_id].append(id_)
        labels = {id_: label for label, id_ in enumerate(ids)}
        self.now = TillState(self._products, reader, labels, self._fit.views, sold, dict(by_product))

    def _view_photos(self, photos: Sequence[int]) -> None:
        """Each shop views an added photo with its own model, once."""
        model = self.model
        if set(photos) - self._photo_rows.keys():
            with self._database.reading() as connection:
                stored = catalogue.stored_views(connection, model.id)
            for id_ in tqdm([id_ for id_ in photos if id_ not in stored], "Viewing added photos", delay=5):
                with self._database.reading() as connection:
                    png = catalogue.photo(connection, id_)
                if png:  # Another shop may have deleted it meanwhile.
                    stored[id_] = model.view_cutout(png)
                    with self._database.writing() as connection:
                        catalogue.store_views(connection, model.id, id_, stored[id_])
            self._photo_rows = {id_: self._photo_rows.get(id_) or load(data) for id_, data in stored.items()}

    def _fitted(self, products: Products) -> _Fit:
        if not self.model.can_learn:
            return self._as_given
        on_sale = [product for _, product in sorted(products.by_id.items()) if not product.retired]
        photos = {photo: product.id for product in on_sale for photo in product.photos}
        self._view_photos(list(photos))
        photos = {photo: owner for photo, owner in photos.items() if photo in self._photo_rows}
        ids = list(dict.fromkeys([*(id_ for id_ in self.own_ids if not products[id_].retired), *photos.values()]))
        for fit in (self._fit, self._as_given):
            if (ids, photos) == (fit.ids, fit.photos):
                return fit
        if not ids:  # A gallery cannot be empty. Every item is then flagged as retired.
            return self._as_given
        label_of = {id_: label for label, id_ in enumerate(ids)}
        own = self.model.views.relabelled(list(map(str, self.own_ids)), list(map(str, ids)))
        rows, labels = [self._photo_rows[photo] for photo in photos], [label_of[owner] for owner in photos.values()]
        views = self.model.with_photos(own, rows, labels)
        return _Fit(ids, photos, views, fit_gallery(views, self.model.crops))
