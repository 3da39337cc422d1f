"""Which products the lines of a sales log are about.

A code is trusted over a name, since tills shorten names, and give one name to several sizes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..structures import Product
from .coco import clean_name
from .errors import InputError
from .files import PathLike
from .product_table import ROUNDED_CODE
from .tables import cell_key

_PLACEHOLDER = re.compile(r"[\W0]*|n/?a|none|null|nan|unknown|default title|regular", re.IGNORECASE)
_CODE_BEFORE_NAME = re.compile(r"\[(\S+)\] (.+)")


class Goods(NamedTuple):
    """What one line says of its product. Any part may be empty."""

    name: str
    variant: str
    sku: str
    barcode: str

    @property
    def label(self) -> str:
        return f"{self.name} {self.variant}".strip() or self.sku or self.barcode

    @property
    def codes(self) -> list[str]:
        return [cell_key(code) for code in (self.sku, self.barcode) if code]


def _cleaned(path: PathLike, line: int, cells: Goods) -> Goods:
    name = cells.name
    variant, sku, barcode = ("" if _PLACEHOLDER.fullmatch(cell) else cell for cell in cells[1:])
    if both := _CODE_BEFORE_NAME.fullmatch(name):
        sku, name = sku or both[1], both[2]
    if all(ROUNDED_CODE.fullmatch(text) for text in (name, sku, barcode) if text):
        raise InputError(f"{path}, line {line}: a spreadsheet has rounded the code, or it is blank; save it as text")
    return Goods(name, variant, *("" if ROUNDED_CODE.fullmatch(code) else code for code in (sku, barcode)))


def _grouped(goods: Sequence[Goods]) -> list[list[Goods]]:
    """Lines that share a code are one product. One with no code joins the only product of its name."""
    by_code: dict[str, list[Goods]] = {}
    by_label: dict[str, list[list[Goods]]] = defaultdict(list)
    groups: list[list[Goods]] = []
    for one in sorted(goods, key=lambda one: -len(one.codes)):
        namesakes = by_label[cell_key(one.label)]
        if one.codes:
            group = next((by_code[code] for code in one.codes if code in by_code), [])
        else:
            uncoded = [group for group in namesakes if not group[0].codes]
            group = namesakes[0] if len(namesakes) == 1 else uncoded[0] if uncoded else []
        if not group:
            groups.append(group)
        if not any(group is other for other in namesakes):
            namesakes.append(group)
        group.append(one)
        by_code |= dict.fromkeys(one.codes, group)
    place = {one: index for index, one in enumerate(goods)}
    return sorted(groups, key=lambda group: min(map(place.__getitem__, group)))


def _known_products(path: PathLike, groups: Sequence[list[Goods]], known: Sequence[Product]) -> list[Product | None]:
    codes = {cell_key(code): one for one in known for code in (one.sku, one.barcode) if code}
    names = {cell_key(one.name): one for one in known} | {one.name: one for one in known}

    def by_code(group: list[Goods]) -> Product | None:
        return next((codes[code] for one in group for code in (*one.codes, cell_key(one.name)) if code in codes), None)

    def by_name(group: list[Goods]) -> Product | None:
        texts = [text for one in group for text in (one.label, one.name, one.sku, one.barcode) if text]
        return next(filter(None, (names.get(text) or names.get(cell_key(text)) for text in texts)), None)

    coded = list(map(by_code, groups))
    taken = {product for product, group in zip(coded, groups, strict=True) if group[0].codes}
    named = [None if found else by_name(group) for found, group in zip(coded, groups, strict=True)]
    named = [
        None if product in taken and group[0].codes else product for product, group in zip(named, groups, strict=True)
    ]
    for product, claims in Counter(filter(None, named)).items():
        if claims > 1:
            raise InputError(
                f"{path}: {claims} codes or variants are all called {product.name}; "
                "give that product its own SKU or barcode with --products, or its whole name"
            )
    return [first or second for first, second in zip(coded, named, strict=True)]


def sold_products(
    path: PathLike, lines: Mapping[Goods, int], known: Sequence[Product]
) -> tuple[dict[Goods, str], list[Product]]:
    """The name of each line's product, and the ``known`` products followed by the new ones.

    ``lines`` has the number of the first line on which each is written so.
    """
    cleaned = {cells: _cleaned(path, line, cells) for cells, line in lines.items()}
    groups, products = _grouped(list(dict.fromkeys(cleaned.values()))), list(known)
    next_id = 1 + max((int(one.id) for one in known if str(one.id).isdigit()), default=0)
    used = {cell_key(one.name) for one in known}
    names: dict[Goods, str] = {}
    for group, product in zip(groups, _known_products(path, groups, known), strict=True):
        if product is None:
            first, name = group[0], clean_name(group[0].label)
            if cell_key(name) in used:
                name = f"{name} ({first.sku or first.barcode or 'no code'})"
            product = Product(
                next_id + len(products) - len(known), name, sku=first.sku or None, barcode=first.barcode or None
            )
            products.append(product)
            used.add(cell_key(name))
        names |= dict.fromkeys(group, product.name)
    return {cells: names[one] for cells, one in cleaned.items()}, products
