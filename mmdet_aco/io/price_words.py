"""The words of a price list: currency signs, and the headings that mean the selling price.

Both are lists of what is allowed, so a word that is missing here causes a refusal and never a wrong price.
"""
# ruff: noqa: RUF001, SIM905

import re
import unicodedata
from functools import cache

from babel.numbers import list_currencies

from .tables import heading_words

_CURRENCY_WORDS = frozenset(
    """rs re rp rm kr fr sfr zł kč ft lei tl dh ksh tk bs s/ rmb đ лв р руб грн 元 円 원 บาท ریال ريال تومان
    euro euros dollar dollars pound pounds rupee rupees peso pesos rial rials toman yuan yen baht rand naira""".split()
)
# Before a number these are rand, naira, pula, kwacha and quetzal. After one, 99p and 15k are other units.
_CURRENCY_LETTERS = frozenset("rnpkq")

_PRICE_WORDS = frozenset(
    """price prices unitprice sellingprice saleprice retailprice retail selling sell mrp rrp pvp
    preis preise verkaufspreis einzelpreis stückpreis ladenpreis bruttopreis endpreis vk prix precio precios prezzo
    preço preco prijs verkoopprijs pris cena цена ціна fiyat fiyatı harga giá قیمت السعر سعر 가격 판매가
    价格 价钱 单价 售价 零售价 销售价 商品价格 價格 單價 售價 零售價 価格 単価 売価 値段 販売価格""".split()
)
# These may stand beside a word for price without changing what it means.
_HARMLESS_WORDS = frozenset(
    """unit item product piece each per in r sale sales shelf shop store till our customer regular current new
    inc incl including with vat tax gst gross brutto inkl mwst pro stück de di al da du vente unitaire ttc venta
    unitario unitário público con iva vendita venda sprzedaży розничная продажи satış jual bán فروش واحد البيع
    """.split()
)
_NEVER_BILLED = re.compile(
    r"\b(costs?|trade|buy|buying|ek|old|previous|was|kg|kilo|litre|liter)\b|costprice|purchas|wholesale|supplier"
    r"|einkauf|achat|compra|cost[eo]\b|custo\b|acquisto|inkoop|zakup|закуп|进价|进货|成本|仕入|خرید"
)


@cache
def _currency_names() -> frozenset[str]:
    return _CURRENCY_WORDS | {code.casefold() for code in list_currencies()}


def currency(before: str, after: str) -> str | None:
    """The currency sign in the text around a number: empty if there is no text, and None if it is anything else.

    >>> currency("Rs.", ""), currency("", "€"), currency("", ",-"), currency("", "k")
    ('rs', '€', '', None)
    """
    after = re.sub(r"^[.,/][-–]+ ?", "", after)  # 12,- and 100/- are whole amounts.
    before, after = (text.casefold().rstrip(".") for text in (before, after))
    if before and after:
        return None
    sign = before or after
    symbol = re.sub(r"^[a-z]{1,2}(?=[$¥£]$)", "", sign)  # As in US$ and R$.
    is_symbol = len(symbol) == 1 and unicodedata.category(symbol) == "Sc" and symbol != "¢"
    return sign if not sign or is_symbol or sign in _currency_names() or before in _CURRENCY_LETTERS else None


def is_selling_price(heading: str) -> bool:
    """Whether the whole heading plainly means the selling price.

    >>> [is_selling_price(text) for text in ("Unit price (EUR)", "Price per kg", "Precio de compra")]
    [True, False, False]
    """
    words = set(heading_words(heading))
    others = words - _PRICE_WORDS - _HARMLESS_WORDS - _currency_names()
    is_year = re.compile(r"20\d\d").fullmatch
    return bool(words & _PRICE_WORDS) and all(map(is_year, others)) and not set(heading) & set("%¢")


def is_never_billed(heading: str) -> bool:
    """Whether the heading means a cost, a former price or a price by weight."""
    return bool(_NEVER_BILLED.search(" ".join(heading_words(heading))))


def may_be_selling_price(heading: str) -> bool:
    """Whether the heading means some price that a customer might pay, as "Offer price" does."""
    text = " ".join(heading_words(heading))
    return any(word in text for word in _PRICE_WORDS) and not is_never_billed(heading)
