import pytest

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.prices import read_prices
from mmdet_aco.io.product_table import with_product_table
from mmdet_aco.structures import Product

PRODUCTS = [Product(1, "Cola", sku="old"), Product(2, "Café Crème")]


def read(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return with_product_table(PRODUCTS, tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "name,sku,barcode,size\nCola,,0123456789012,120\nCafé Crème,C-2,,\nTea,T-1,,5\n",
        "Stock list\n\nSize (cm);EAN;Product;SKU\n12;0123456789012; COLA ;\n;;café crème;C-2\n",
    ],
)
def test_codes_and_sizes_are_added_and_blank_cells_change_nothing(tmp_path, text):
    products = read(tmp_path, text)
    assert [(one.sku, one.barcode, one.size_mm) for one in products] == [
        ("old", "0123456789012", 120),
        ("C-2", None, None),
    ]
    (tmp_path / "p.csv").write_text("code,price\n123456789012,1.20\nC-2,2.50\n")
    assert {name: str(price) for name, price in read_prices(tmp_path / "p.csv", products).items()} == {
        "Cola": "1.20",
        "Café Crème": "2.50",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,sku\nTea,1\n", "names none of the products"),
        ("name,colour\nCola,red\n", "no column headed sku"),
        ("name,sku\nCola,A\nCola,B\n", "line 3: gives Cola a second sku"),
        ("name,sku\nCafé Crème,old\n", "would both have the code old"),
        ("name,barcode\nCola,5.00011E+12\n", "a spreadsheet has rounded"),
        ("name,ean,upc\nCola,1,2\n", "could both be the barcode"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
