"""The served model with all that the database adds to it: names, added photos, and the items that sales have named."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from safetensors.numpy import load
from tqdm import tqdm

from ..gallery.calibration import fit_gallery
from ..gallery.gallery import Gallery
from ..gallery.views import Views
from ..inference.detector import Detector
from ..till.reader import Reader
from ..till.sales.lesson import contradicted, views_with_lessons, with_lessons
from .learning import SoldItem, lessons_of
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
        learnt: By product id, the ids of the items that sales have named, oldest first.
    """

    products: Products
    reader: Reader
    labels: Mapping[int, int]
    learnt: Mapping[int, Sequence[int]]


class TaughtTill:
    """``now`` follows from the model and the database alone, so a restart changes nothing and an undo is exact.

    Args:
        with_retired: Keep retired products in the gallery. Without that, a leftover pack can pass as its look-alike.
    """

    def __init__(self, shop: str, model: ShopModel, database: Database, with_retired: bool = True) -> None:
        self.shop, self.model, self._database, self._with_retired = shop, model, database, with_retired
        labels = model.folder.card.products
        self.own_ids = catalogue.product_ids_of(database, model.id, labels)
        self.pictures = {id_: model.pictures.get(one.name, ()) for id_, one in zip(self.own_ids, labels, strict=True)}
        self._as_given = _Fit(self.own_ids, {}, model.views if model.can_learn else None, model.reader.gallery)
        self._fit, self._version = self._as_given, -1
        self._photo_rows: dict[int, Row] = {}
        self._learnt: dict[int, SoldItem] = {}
        self._corrected = False
        # A refit takes seconds, and holds only the first.
        self._refitting, self._publishing = threading.Lock(), threading.Lock()
        with database.reading() as connection:
            self._products = catalogue.read_products(connection)
        self._publish(model.reader.gallery)
        self.follow_catalogue()
        self.follow_sales()

    def follow_catalogue(self) -> None:
        """Take up any change that this shop or another has made to the products."""
        with self._refitting:
            with self._database.reading() as connection:
                if catalogue.version(connection) == self._version:
                    return
                products = catalogue.read_products(connection)
            with self._publishing:  # A price or a name need not wait for the gallery.
                self._products = products
                self._publish(self.now.reader.gallery)
            if (fit := self._fitted(products)) is not self._fit:
                with self._publishing:
                    self._fit = fit
                    self._publish(self._taught())
            self._version = products.version

    def follow_sales(self) -> None:
        """Take up any items that sales have added or taken back."""
        with self._publishing:
            with self._database.reading() as connection:
                if (ids := learnt.ids(connection, self.shop, self.model.id)) == list(self._learnt):
                    return
                rows = learnt.rows(connection, set(ids) - self._learnt.keys())
                new = {row.id: SoldItem.stored(row.basket_id, row.product_id, row.arrays) for row in rows}
            known = self._learnt | new
            self._learnt = {id_: known[id_] for id_ in ids if id_ in known}
            self._publish(self._taught())

    def all_views(self) -> Views:
        """Those of the catalogue and of the sales, for a model that has a gallery."""
        fit, lessons = self._fit, lessons_of(self._learnt.values(), self._products)
        assert fit.views is not None and fit.gallery is not None
        return views_with_lessons(fit.views, fit.gallery, [self._products[id_].name for id_ in fit.ids], lessons)

    def _reader(self, gallery: Gallery | None) -> Reader:
        given = self.model.reader
        card = replace(given.card, products=[self._products[id_].plain() for id_ in self._fit.ids])
        policy = given.policy if gallery is given.gallery else self.model.policy_after_enrolment
        # Recall cannot tell what was added or corrected from the items that it knows.
        recall = None if self._fit.photos or self._corrected else given.recall
        detector = Detector(given.detector.network, card)
        return replace(given, detector=detector, policy=policy, gallery=gallery, recall=recall)

    def _taught(self) -> Gallery | None:
        reader, lessons = self._reader(self._fit.gallery), lessons_of(self._learnt.values(), self._products)
        if self.model.reader.recall and reader.gallery:
            self._corrected = contradicted(reader.gallery, [one.name for one in reader.card.products], lessons)
        return (with_lessons(reader, lessons) if lessons else reader).gallery

    def _publish(self, gallery: Gallery | None) -> None:
        labels, by_product = {id_: label for label, id_ in enumerate(self._fit.ids)}, defaultdict(list)
        for id_, item in self._learnt.items():
            by_product[item.product_id].append(id_)
        self.now = TillState(self._products, self._reader(gallery), labels, dict(by_product))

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
        kept = {id_: one for id_, one in sorted(products.by_id.items()) if self._with_retired or not one.retired}
        photos = {photo: id_ for id_, product in kept.items() for photo in product.photos}
        self._view_photos(list(photos))
        photos = {photo: owner for photo, owner in photos.items() if photo in self._photo_rows}
        ids = list(dict.fromkeys([*(id_ for id_ in self.own_ids if id_ in kept), *photos.values()]))
        for fit in (self._fit, self._as_given):
            if (ids, photos) == (fit.ids, fit.photos):
                return fit
        if not ids:  # A gallery cannot be empty.
            return self._as_given
        label_of = {id_: label for label, id_ in enumerate(ids)}
        own = self.model.views.relabelled(list(map(str, self.own_ids)), list(map(str, ids)))
        rows, labels = [self._photo_rows[photo] for photo in photos], [label_of[owner] for owner in photos.values()]
        views = self.model.with_photos(own, rows, labels)
        return _Fit(ids, photos, views, fit_gallery(views, self.model.crops))
