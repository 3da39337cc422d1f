import pytest
from openpyxl import Workbook

from mmdet_aco import InputError
from mmdet_aco.io.planogram import Slot, read_planogram, write_planogram
from mmdet_aco.structures import Product

PRODUCTS = [Product(1, "Café, large", sku="17"), Product(2, "=Tea", barcode="012345678905")]
SLOTS = [Slot(1, 2, "Café, large", 3), Slot(1, 10, None, 1), Slot(2, 1, "=Tea", 2)]


def test_what_is_written_is_read(tmp_path):
    write_planogram(tmp_path / "plan.csv", SLOTS)
    assert read_planogram(tmp_path / "plan.csv", PRODUCTS) == SLOTS


def test_a_plan_may_have_a_title_any_order_and_codes(tmp_path):
    text = "Bay 4\n\nFacings;SKU;Note;Shelf;Position\n2,0;12345678905;new;2;1\n1;?;;1;10\n3;17;;1;2\n0;gone;;1;3\n"
    (tmp_path / "plan.csv").write_text(text)
    assert read_planogram(tmp_path / "plan.csv", PRODUCTS) == SLOTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,Cola,2", "not in the catalogue: 'Cola' .line 2"),
        ("1,1,17,1.5", "line 2: the facings must be a whole number"),
        ("1,1,17,1\n1,1,?,1", "line 3: row 1 has position 1 twice"),
        ("1,1,17,99999", "plans 99999 facings"),
        ("", "plans 0 facings"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(rows, message, tmp_path):
    (tmp_path / "plan.csv").write_text(f"row,position,product,facings\n{rows}")
    with pytest.raises(InputError, match=message):
        read_planogram(tmp_path / "plan.csv", PRODUCTS)


def test_a_workbook_may_merge_the_cells_of_a_row_and_have_its_own_names_beside_codes(tmp_path):
    book = Workbook()
    book.active.append(["Shelf no.", "Pos.", "Product name", "EAN", "No. of facings"])
    for line in ([1, 2, "CAFÉ,  LARGE", 999, 3], [1, 10, "?", None, 1], [2, 1, "Tea 20 bags", 12345678905, 2]):
        book.active.append(line)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "plan.xlsx")
    assert read_planogram(tmp_path / "plan.xlsx", PRODUCTS) == SLOTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,,7,1", "line 2: the product could be any of 'Gum', 'Mint'"),
        ("1,1,Gum,17,1", "line 2: the product could be any of 'Café, large', 'Gum'"),
        ("1,2,Gum,7,1\n,1,Mint,7,1", "line 3: the row must be a whole number"),
    ],
)
def test_a_line_in_doubt_is_not_guessed(rows, message, tmp_path):
    (tmp_path / "plan.csv").write_text(f"row,position,product,sku,facings\n{rows}", encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_planogram(tmp_path / "plan.csv", [*PRODUCTS, Product(3, "Gum", sku="7"), Product(4, "Mint", sku="7")])


def test_a_plan_is_not_written_as_csv_under_the_name_of_a_workbook(tmp_path):
    with pytest.raises(InputError, match="written as CSV"):
        write_planogram(tmp_path / "plan.xlsx", SLOTS)
    assert not any(tmp_path.iterdir())
