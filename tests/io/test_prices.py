import datetime
from decimal import Decimal

import openpyxl
import pytest
from helpers import DATA, needs_data
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.prices import read_prices
from mmdet_aco.io.sizes import read_sizes, with_sizes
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


@pytest.mark.parametrize(
    ("text", "price"),
    [
        ("name;price\nCola;R.99", "0.99"),
        ("name;price\nCola;Rs.99", "99"),
        ("name;price\nCola;US$ 1.20", "1.2"),
        ("name;price\nCola;1,20 EUR", "1.2"),
        ("name;price\nCola;12,-", "12"),
        ("name;price\nCola;CHF 1'250.50", "1250.5"),
        ("name;price\nCola;₹1,20,000", "120000"),
        ("name;price\nCola;1\u202f250,50\u00a0zł", "1250.5"),
        ("نام کالا;قیمت (ریال)\nCola;۱۲۰٬۰۰۰٬۰۰۰", "120000000"),  # noqa: RUF001
        ("name;price\nCola;1,250\nTea;0.50", "1250"),
        ("name;price\nCola;1,250\nTea;0,50", "1.25"),
        ("Item;Trade price;Retail\nCola;0,60;1,20", "1.2"),
        ("Producto;Precio de compra;PVP\nCola;0,60;1,20", "1.2"),
        ("Artikel;EK-Preis;VK-Preis\nCola;0,60;1,20", "1.2"),
        ("name,UnitPrice_USD,Price per kg,Old price\nCola,1.20,3.60,1.50", "1.2"),
        ("name,Price incl. VAT\nCola,1.20", "1.2"),
        ("name,price\n,EUR\nCola,1.20", "1.2"),
        ("sku,name,stock,price\n,Water,price on request,\n038900004095,Cola,40,1.20", "1.2"),
        ("name,price\nCaprice,3.10\nCola,1.20", "1.2"),
        ("name,stock,price\nWater,price on request,\nCola,40,1.20", "1.2"),
        ("Shop,Price list\n,Price\nCola,1.20", "1.2"),
        ("Spring prices\nTea,drinks,0.80\nCola,drinks,1.20", "1.2"),
        ("Cola,2027-01-02,1.20", "1.2"),
        ("name,price,\nCola,1.20,new", "1.2"),
        ("name,price\nDrinks\nCola,1.20\nname,price\nTea,2\nTotal,3.20", "1.2"),
        ("barcode,name,price\n038900004095,Coca-Cola can,1.20", "1.2"),
        ("038900004095,Cola,1.20", "1.2"),
    ],
)
def test_ordinary_forms(tmp_path, text, price):
    assert read(tmp_path, text) == {"Cola": Decimal(price)}


@pytest.mark.parametrize(
    "cell",
    [
        "99p",
        "15k",
        "15K",
        "99¢",
        "Jan 20",
        "01. Feb",
        "Err:502",
        "#REF!",
        "20%",
        "1.20/kg",
        "1⁹⁹",
        "5-",
        "1e3",
        "1 20",
        "ask",
    ],
)
def test_a_cell_that_is_not_plainly_money_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match=r"line 2: .* is not a price"):
        read(tmp_path, f"name;price\nCola;{cell}\n")


@pytest.mark.parametrize(
    "heading",
    [
        *("Purchase price", "Trade price", "Precio de compra", "Prezzo d'acquisto", "Inkoopprijs", "Cena zakupu"),
        *("Закупочная цена", "进货价", "Dealer price", "Price (p)", "Price (000)", "Price per kg", "Stock"),
    ],
)
def test_the_only_number_is_not_the_price_unless_its_heading_says_so(tmp_path, heading):
    with pytest.raises(InputError, match="--price-column") as refusal:
        read(tmp_path, f"name;{heading}\nCola;2\n")
    assert heading in str(refusal.value)
    assert read(tmp_path, f"name;{heading}\nCola;2\n", column=heading) == {"Cola": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Shop,Price list,2027\nItem,Stock,Amount\nCola,40,1.20", "'Stock'.*'Amount'.*--price-column"),
        ("name,price\n,pence\nCola,120", "'price pence'.*--price-column"),
        ("name,price,offer price\nCola,2,1", "--price-column"),
        (",Purchase\nItem,Price\nCola,2", "--price-column"),
        ("Cola,5000112637922,\n绿茶,5000112637939,2.50", "--price-column"),
        ("Cola,5000112637922,", "--price-column"),
        ("name,price,\nCola,1,20", "more cells than columns"),
        ("name,price,note\nCola,1,20,", "more cells than columns"),
        ("name,litres,price,\nCola,0,33,1.20", "more cells than columns"),
        ("name,price\nCola,$1.20\nTea,€2", "line 3.*another currency"),
        ("name;price\nCola;1.20\n绿茶;2,50", "mix decimal points and decimal commas"),
        ("name,price,cost\nCola,2,1\nname,cost,price\n绿茶,1,2", "line 3: a second table"),
        ("name,barcode,price\nCola,6901845043112,2", "line 2: its cells name different products"),
        ("this,that,price\nCola,绿茶,2", "which column names the products"),
    ],
)
def test_what_a_list_leaves_open_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "prices"),
    [
        ("no,sku,price\n1,2,5\n2,1,7", {"a": 7, "b": 5}),
        ("id,name,price\n1,b,2\n2,a,1", {"a": 1, "b": 2}),
        ("code,price\n2,1\n1,2", {"a": 2, "b": 1}),
        ("2,5\n1,7", {"a": 7, "b": 5}),
        ("name,sku,price\na,,7\nbee,2,5", {"a": 7, "b": 5}),
        ("no,name,price\n1,other,5", None),
    ],
)
def test_a_row_number_is_not_a_short_sku(tmp_path, text, prices):
    (tmp_path / "p.csv").write_text(text)
    products = [Product(1, "a", sku="1"), Product(2, "b", sku="2")]
    if prices:
        assert read_prices(tmp_path / "p.csv", products) == prices
    else:
        with pytest.raises(InputError, match="which column names the products"):
            read_prices(tmp_path / "p.csv", products)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(1, 10**9), st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from(["{}", "${}", "{} €", "kr. {}"])
)
def test_any_amount_in_any_style_reads_back(tmp_path, cents, marks, form):
    text = f"{cents // 100:,}".replace(",", marks[0]) + f"{marks[1]}{cents % 100:02d}"
    assert read(tmp_path, f"name;price\nCola;{form.format(text)}") == {"Cola": Decimal(cents) / 100}


def test_the_columns_that_were_used_are_logged(tmp_path, logged):
    read(tmp_path, "Item,Cost,Retail\nCola,1,2\n")
    assert "products from column 1 'Item', prices from column 3 'Retail'; 1 of 2" in logged[0].getMessage()
    assert "no price for 绿茶" in logged[1].getMessage()


def workbook(path, number_format="General", **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if isinstance(sheet["B2"].value, float):
            sheet["B2"].number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("value", "number_format", "price"),
    [(1.125, "General", "1.125"), (0.1 + 0.2, "General", "0.3"), (1.2, '"£"#,##0.00', "1.20"), (1.195, "0.00", "1.20")],
)
def test_a_workbooks_number_is_the_one_that_it_shows(tmp_path, value, number_format, price):
    rows = [["barcode", "price"], [38900004095, value]]
    file = workbook(tmp_path / "p.xlsx", number_format, notes=[["Ask Ann first"]], prices=rows)
    assert str(read_prices(file, PRODUCTS)["Cola"]) == price


@pytest.mark.parametrize("value", [datetime.date(2027, 2, 1), "#DIV/0!", True, -1, 0.2])
def test_a_workbooks_dates_errors_and_percentages_are_refused(tmp_path, value):
    with pytest.raises(InputError, match=r"line 2: .* is not a price"):
        read_prices(workbook(tmp_path / "p.xlsx", "0%", prices=[["name", "price"], ["Cola", value]]), PRODUCTS)


def test_two_sheets_of_prices_and_a_cut_workbook_are_refused(tmp_path):
    file = workbook(tmp_path / "p.xlsx", spring=[["Cola", 1]], summer=[["Cola", 2]])
    with pytest.raises(InputError, match="which sheet to read among spring, summer"):
        read_prices(file, PRODUCTS)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        read_prices(file, PRODUCTS)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("name,size (cm)\nCola,12", 120),
        ("name,length in centimetres\nCola,12", 120),
        ("name,size_m\nCola,0.125", 125),
        ("name,Longest side (in)\nCola,5", 127),
        ("name,size\n,cm\nCola,12", 120),
        ("name,size in mm\nCola,5", 5),
        ("Sizes in cm\nname,size\nCola,12", 120),
        ("name,size (cm)\nCola,120 mm", 120),
        ('Cola,5"', 127),
        ("name;weight (g);size (cm)\nCola;330;12,5", 125),
        ("name,longest side\nCola,120", 120),
    ],
)
def test_sizes_obey_their_unit(tmp_path, text, size):
    (tmp_path / "s.csv").write_text(text)
    assert read_sizes(tmp_path / "s.csv", ["Cola"]) == {"Cola": size}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,weight\nCola,330", "not a length"),
        ("name,size (yards)\nCola,1", "not a length"),
        ("Cola,330 ml", "one length"),
        ("name,width (cm),height (cm)\nCola,6,12", "one length"),
        ("Cola;1,200", "thousands or decimals"),
        ("Cola,0", "zero"),
    ],
)
def test_what_is_not_one_length_is_refused(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sizes(tmp_path / "s.csv", ["Cola"])
