"""The products that a chain sells, and finding one by what a cashier or a point-of-sale system calls it."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from natsort import natsorted

from ..io.coco import clean_name
from ..io.errors import InputError
from ..io.tables import cell_key
from ..structures import Product
from .errors import Conflict, NotFound


@dataclass(frozen=True)
class ShopProduct:
    """A product as the database has it. ``price`` is the one that a manager set, and ``photos`` are ids."""

    id: int
    name: str
    former_names: tuple[str, ...] = ()
    sku: str | None = None
    barcode: str | None = None
    price: Decimal | None = None
    retired: bool = False
    photos: tuple[int, ...] = ()

    @property
    def words(self) -> list[str]:
        """Its name and codes."""
        return list(filter(None, (self.name, self.sku, self.barcode)))

    def plain(self) -> Product:
        return Product(self.id, self.name, sku=self.sku, barcode=self.barcode)


class Products:
    """Every product at one ``version`` of the catalogue, in the order of their names. It never changes."""

    def __init__(self, products: Iterable[ShopProduct], version: int) -> None:
        self.version = version
        self.by_id = {product.id: product for product in natsorted(products, key=lambda one: one.name.casefold())}
        self.by_name = {product.name: product for product in self.by_id.values()}
        self._by_key: dict[str, set[int]] = {}
        self._text: dict[int, str] = {}
        for product in self.by_id.values():
            keys = list(map(cell_key, product.words))
            self._text[product.id] = " ".join([*keys, *product.words[1:]])
            for key in keys:
                self._by_key.setdefault(key, set()).add(product.id)
        # A price list or a point-of-sale system may go on using an old name, unless another product has taken it.
        self.by_former_name = {
            name: product
            for product in self.by_id.values()
            for name in product.former_names
            if cell_key(name) not in self._by_key
        }
        self._by_former_key = {cell_key(name): product for name, product in self.by_former_name.items()}

    def __getitem__(self, id_: int) -> ShopProduct:
        if id_ not in self.by_id:
            raise NotFound(f"there is no product {id_}")
        return self.by_id[id_]

    def called(self, text: str) -> list[ShopProduct]:
        """Those with this name, SKU, barcode or former name. Only products that models brought can share one."""
        if exact := self.by_name.get(clean_name(text)):
            return [exact]
        if ids := self._by_key.get(cell_key(text)):
            return [self.by_id[id_] for id_ in sorted(ids)]
        return list(filter(None, [self._by_former_key.get(cell_key(text))]))

    def the_one_called(self, text: str) -> ShopProduct:
        if len(found := self.called(text)) == 1:
            return found[0]
        if found:
            raise InputError(f"{text!r} could be {found[0].name} or {found[1].name}; give the exact name")
        raise InputError(f"no product has the name, SKU or barcode {text!r}")

    def search(self, query: str) -> list[ShopProduct]:
        """Those whose name and codes hold every word of the query."""
        words = cell_key(query).split()
        return [self.by_id[id_] for id_, text in self._text.items() if all(word in text for word in words)]

    def check_free(self, words: Iterable[str], own_id: int | None = None) -> None:
        """Refuse names and codes that another product has, since a sale or a price could then mean either."""
        for word in words:
            if others := self._by_key.get(cell_key(word), set()) - {own_id}:
                other = self.by_id[min(others)]
                raise Conflict(f"{word!r} already means {other.name}{', which is retired' if other.retired else ''}")
