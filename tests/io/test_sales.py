from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.sale_ties import ties_by_name, ties_by_time
from mmdet_aco.io.sales import TOO_MANY, UNREADABLE, VOIDED, WEIGHED, read_sales
from mmdet_aco.io.spreadsheet import write_rows
from mmdet_aco.io.times import read_times
from mmdet_aco.structures import Product

KNOWN = [Product(1, "Cola", sku="7", barcode="05000112637922"), Product(2, "Café Crème", sku="8")]
BASKETS = [{"Cola": 2, "Café Crème": 1}, {"Cola": 1}]


def read(tmp_path, text, known=KNOWN):
    (tmp_path / "sales.csv").write_text(text, encoding="utf-8")
    return read_sales(tmp_path / "sales.csv", known)


@pytest.mark.parametrize(
    "text",
    [
        "photo,product,quantity\na.jpg,Cola,2\na.jpg,Café Crème,1\nb.jpg,Cola,1\n",
        "Sales of 4 January\n\nQty;Item;Image\n2,00;COLA;a.jpg\n;;\n1;café  crème;a.jpg\n1;Cola;b.jpg\n4;Total;\n",
        "photo,product,quantity\na.jpg,Cola,2\nb.jpg,Cola,1\nphoto,product,quantity\na.jpg,Café Crème,1.000\n",
        "photo,product,price\na.jpg,Cola,1\na.jpg,Cola,1\na.jpg,Café Crème,2\nb.jpg,Cola,1\n",
        "photo,product,quantity\na.jpg,Cola,2 pcs\n,Café Crème,1\nb.jpg,Cola,1\n",
        "photo,sku,description,qty\na.jpg,7,CL 330,2\na.jpg,8,CAFE CR,1\nb.jpg,7,CL 330,1\n",
        "photo,product,qty\na.jpg,5000112637922,2\na.jpg,8,1\nb.jpg,7,1\n",
        "receipt,photo,product,qty\n1,a.jpg,,\n1,,Cola,2\n1,,Café Crème,1\n2,b.jpg,Cola,1\n",
        "Image,Order Lines/Product,Order Lines/Quantity\na.jpg,[7] CL,2.0\n,[8] CC,1.0\nb.jpg,[7] CL,1.0\n",
        "photo,Name,Lineitem name,Qty,Count,sku\na.jpg,#1,Cola,2,1,-\na.jpg,#1,Café Crème,1,1,-\n"
        "b.jpg,#2,Cola,1,1,N/A\n",
        "photo,type,item,qty,amount,refunded\na.jpg,Payment,Cola,2,2,0.00\na.jpg,Discount,10% off,1,-1,\n"
        "a.jpg,,Café Crème,1,2,\na.jpg,Payment,Cash,,3,\na.jpg,,,3,3,\nb.jpg,,Cola,1,1,\nb.jpg,,Total:,1,1,\n",
        "receipt,photo,product,qty,void\n1,a.jpg,Cola,2,no\n1,a.jpg,Café Crème,1,0\n1,b.jpg,Cola,1,\n",
    ],
)
def test_logs_as_tills_export_them(tmp_path, text):
    log = read(tmp_path, text)
    assert [(sale.photo, sale.counts, sale.fault) for sale in log.sales] == [
        ("a.jpg", BASKETS[0], ""),
        ("b.jpg", BASKETS[1], ""),
    ]
    assert log.products == KNOWN


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("Cola,-1,,", VOIDED),
        ("Cola,(1),,", VOIDED),
        ("Cola,1-,,", VOIDED),
        ("Cola,0,,", VOIDED),
        ("Cola,1,,Refund", VOIDED),
        ("Apples,0.482,,", WEIGHED),
        ('Apples,"1,25",,', WEIGHED),
        ("Apples,1,kg,", WEIGHED),
        ("Apples,2 kg,,", WEIGHED),
        ("Cola,,,", UNREADABLE),
        (",2,,", UNREADABLE),
        ("Cola,1,,Deleted", VOIDED),
        ("Cola,5000112637922,,", TOO_MANY),
    ],
)
def test_a_line_that_no_photo_can_show_spoils_its_sale_alone(tmp_path, line, fault):
    log = read(tmp_path, f"photo,product,quantity,unit,status\na.jpg,Cola,1,,\na.jpg,{line}\nb.jpg,Cola,1,pc,Sold\n")
    assert [sale.fault for sale in log.sales] == [fault, ""]


@pytest.mark.parametrize(
    ("columns", "first", "second", "names"),
    [
        ("product,barcode", "Tea,40000001", "Tea,40000002", ["Tea", "Tea (40000002)"]),
        ("product,variant", "Tea,Green", "Tea,Black", ["Tea Green", "Tea Black"]),
        ("product,sku", "Cola,9", "Cola,7", ["Cola (9)", "Cola"]),
        ("product,sku", "Tea,-", "Soap,-", ["Tea", "Soap"]),
    ],
)
def test_two_products_are_never_merged(tmp_path, columns, first, second, names):
    log = read(tmp_path, f"photo,{columns}\na.jpg,{first}\nb.jpg,{second}\n")
    assert [name for sale in log.sales for name in sale.counts] == names


def test_a_line_with_no_photo_never_joins_a_sale_in_silence(tmp_path):
    later = read(tmp_path, "photo,time,product\na.jpg,9:00,Cola\n,9:05,Tea\n")
    assert [(sale.photo, sale.counts) for sale in later.sales] == [("a.jpg", {"Cola": 1}), ("", {"Tea": 1})]
    unclear = read(tmp_path, "photo,product\na.jpg,Cola\n,Tea\nb.jpg,Cola\nb.jpg,Tea\n")
    assert [bool(sale.fault) for sale in unclear.sales] == [True, False]


@pytest.mark.parametrize("late", [lambda day: 4 * day, lambda day: 3600 * (day > 5), None])
def test_a_drifting_clock_or_whole_minutes_never_tie_a_sale_to_another_basket(tmp_path, late):
    rng, days = np.random.default_rng(0), np.arange(10).repeat(100)
    times = 1.8e9 + 86400 * days + (20 + rng.exponential(60, (10, 100))).cumsum(1).ravel()
    sold_at, items = times + late(days) if late else times // 60 * 60, rng.integers(1, 7, 1000)
    rows = [
        f"{number},{time:.0f},Cola,{count}\n" for number, (time, count) in enumerate(zip(sold_at, items, strict=True))
    ]
    log = read(tmp_path, "receipt,time,product,qty\n" + "".join(rows))
    ties = ties_by_time(log, log.times(), times, items)
    assert all(sale == photo for sale, photo in ties.items()) and len(ties) > (990 if late else 400)


def test_new_products_keep_their_codes_and_two_codes_are_two_products(tmp_path):
    log = read(tmp_path, "photo,name,sku\na,Water,20\na,Water,21\nb,WATER 0.5,20\nb,,22\n")
    assert [(one.id, one.name, one.sku) for one in log.products[2:]] == [
        (3, "Water", "20"),
        (4, "Water (21)", "21"),
        (5, "22", "22"),
    ]
    assert log.sales[1].counts == {"Water": 1, "22": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,Cola,2\n", "no row of headings"),
        ("product,quantity\nCola,2\n", "no column headed photo or time"),
        ("photo,quantity\na.jpg,2\n", "no column headed product"),
        ("photo,product,Stk\na.jpg,Cola,2\nb.jpg,Cola,1\n", "if column 3 'Stk' counts items"),
        ("photo,product,qty,quantity\na.jpg,Cola,2,1\n", "could both be the quantity"),
        ("photo,product,Amount\na.jpg,Cola,2.0\nb.jpg,Cola,1.0\n", "if column 3 'Amount' counts items"),
        ("photo,product,variant\na.jpg,Cola,330 ml\nb.jpg,Cola,1 l\n", "2 codes or variants are all called Cola"),
        ("photo,barcode\na.jpg,5.00011E+12\n", "line 2: a spreadsheet has rounded"),
        ("photo,product,qty\n", "no line with a product"),
    ],
)
def test_an_unclear_log_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"sales.csv.*{cause}"):
        read(tmp_path, text)


def test_a_workbook_with_dates_and_times_apart_and_receipt_numbers_that_restart(tmp_path):
    book = Workbook()
    book.active.append(["Receipt no.", "Date", "Time", "Barcode", "Quantity"])
    for day, minute, quantity in ((4, 30, 2), (5, 31, 1)):
        moment = datetime(2027, 1, day, 9, minute)
        book.active.append([1, moment.date(), moment.time(), 5000112637922, quantity])
    book.save(tmp_path / "sales.xlsx")
    log = read_sales(tmp_path / "sales.xlsx", KNOWN)
    assert [sale.counts for sale in log.sales] == [{"Cola": 2}, {"Cola": 1}]
    assert log.times()[1] - log.times()[0] == 86400 + 60


def test_times_are_of_one_till(tmp_path):
    with pytest.raises(InputError, match="has sales of tills 1, 2"):
        read(tmp_path, "time,till,product\n9:00:00,1,Cola\n9:00:00,2,Cola\n").times()


@pytest.mark.parametrize(
    ("first", "second", "seconds"),
    [
        ("2027-01-02 09:00:00", "2027-01-03T09:00:01", 86401),
        ("2027-01-02T09:00:00Z", "2027-01-02T10:00:05+01:00", 5),
        ("12/01/2027 9:00", "13/01/2027 9:00", 86400),
        ("01/12/2027 11:59 PM", "01/13/2027 12:00 AM", 60),
        ("01.02.2027 09:00", "02.02.2027 09:00", 86400),
        ("01/02/2027 09:00", "01/02/2027 09:01", 60),
        ("20270102090000", "20270102090100", 60),
        ("1798880400000", "1798880401500", 1.5),
        ("46389.5", "46389.75", 21600),
        ("12,5", "40", 27.5),
        ("36600", "36900", 300),
        ("095958", "100002", 4),
        ("23:59:00", "00:01:00", 120),
    ],
)
def test_times(first, second, seconds):
    before, after = read_times("log", [first, second], [1, 2])
    assert after - before == seconds


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["01/02/2027 9:00", "01/03/2027 9:00"], "the day from the month"), (["9:00", "2027-01-02"], "line 2")],
)
def test_unclear_times_are_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        read_times("log", cells, [1, 2])


def test_a_sale_finds_its_photo_only_where_that_is_certain():
    files = ["/till/mon/1.jpg", "/till/tue/1.jpg", "/till/tue/2.JPG", "/till/tue/3.png", "/till/tue/4.jpg"]
    wanted = ["C:\\photos\\Mon\\1.jpg", "1.jpg", "2", "3.png", "tue/3.png", "", "5.jpg"]
    assert ties_by_name(wanted, files) == {0: 0, 2: 2}


@given(
    st.lists(
        st.dictionaries(st.sampled_from(["Cola", 'a "b", c', "可乐", "x;y"]), st.integers(1, 9), min_size=1), min_size=1
    )
)
def test_what_is_written_is_read(tmp_path_factory, baskets):
    file = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [(f"{number}.jpg", *line) for number, basket in enumerate(baskets) for line in basket.items()]
    write_rows(file, ["photo", "product", "quantity"], rows)
    assert [sale.counts for sale in read_sales(file).sales] == baskets
