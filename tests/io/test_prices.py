from decimal import Decimal

import pytest
from helpers import DATA, needs_data
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.prices import read_prices
from mmdet_aco.io.sizes import with_sizes
from mmdet_aco.structures import Product

PRODUCTS = [Product(1, "Cola", sku="038900004095"), Product(2, "绿茶", sku="6901845043112")]


def read(folder, text, **options):
    (folder / "p.csv").write_text(text, encoding=options.get("encoding", "utf-8"), newline="")
    return read_prices(folder / "p.csv", PRODUCTS, **options)


@pytest.mark.parametrize(
    "text",
    [
        "name,price\nCola,1.20\n绿茶,1250\n",
        "Cola,1.20\n绿茶,1250",
        "\ufeffPrice list, spring\r\n\r\nNAME;COST PRICE;PRICE\r\n;;\r\n cola ;0,80;1,20 €\r\n绿茶;900;1.250,00 €\r\n",
        'Item,Price ($)\nCola,$1.20\nOther,free\n绿茶,"$1,250.00"\nCola,1.2\n',
        "barcode\tunit price\n038900004095\t1.20\n6901845043112\t1 250\n",
        "barcode,price\n38900004095,Rs. 1.20\n6901845043112,Rs. 1250\n",
    ],
)
def test_lists_as_shops_keep_them(tmp_path, text):
    assert read(tmp_path, text) == {"Cola": Decimal("1.20"), "绿茶": Decimal(1250)}


@pytest.mark.parametrize(
    ("text", "message", "options", "price"),
    [
        ("name;price\nCola;1.250\n", "--decimal", {"decimal": ","}, "1250"),
        ("name,price,sale price\nCola,2,1\n", "--price-column", {"column": "Sale Price"}, "1"),
        ("name,cost\nCola,2\n", "--price-column", {"column": "cost"}, "2"),
        ("Cola,60,2\n", "--price-column", {"column": "3"}, "2"),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(tmp_path, text, message, options, price):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
    assert read(tmp_path, text, **options) == {"Cola": Decimal(price)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,price\nCola,1\nCOLA,2\n", "line 3: gives Cola a second price"),
        ("name,price\nCola,-1\n", "not a price"),
        ("name,price\nCola,(1.20)\n", "not a price"),
        ("name,price\nCola,2 for 3\n", "not a price"),
        ("name,price\nCola,1,20\n", "more cells than columns"),
        ("name,price\nFanta,1\n", "no cell holds"),
    ],
)
def test_wrong_lists_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_blank_and_zero_are_no_price_and_other_encodings_can_be_named(tmp_path):
    assert read(tmp_path, "name,price\nCola,\n绿茶,0.00\n") == {}
    assert read(tmp_path, "名称,价格\n绿茶,3\n", encoding="gbk") == {"绿茶": 3}
    with pytest.raises(InputError, match="not utf-8 text"):
        read_prices(tmp_path / "p.csv", PRODUCTS)
    (tmp_path / "p.csv").write_text("名称\t价格\n绿茶\t3\n", encoding="utf-16")
    assert read_prices(tmp_path / "p.csv", PRODUCTS) == {"绿茶": 3}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.text("019.,;' \"-€\n", max_size=12))
def test_fuzzed_prices_give_only_clear_errors(tmp_path, junk):
    try:
        assert all(price > 0 for price in read(tmp_path, f"name;price\nCola;{junk}").values())
    except InputError as error:
        assert "p.csv" in str(error)


@needs_data
def test_the_snack_shop_bills_the_price_and_not_the_cost():
    products = read_catalogue(DATA / "snacks/exemplars.json").products
    prices = read_prices(DATA / "snacks/prices.csv", products)
    assert (len(prices), prices["Mini Lina"]) == (19, 100_000)


def test_sizes(shop, tmp_path):
    catalogue, file = read_catalogue(shop / "exemplars"), tmp_path / "sizes.csv"
    file.write_text("Sizes\nname;mm\ncola large;230,5\n\n152 mm;Cola  small;a note\n")
    assert {p.name: p.size_mm for p in with_sizes(catalogue, file).products if p.size_mm} == {
        "Cola large": 230.5,
        "Cola small": 152,
    }
    file.write_text("Cola huge,300\n")
    with pytest.raises(InputError, match="names no product"):
        with_sizes(catalogue, file)
