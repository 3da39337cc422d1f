"""A running till's price list."""

import os
import time
from decimal import Decimal

import pytest

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.prices import PriceList
from mmdet_aco.structures import Product

PRODUCTS = [Product(1, "Cola"), Product(2, "Tea")]
LIST = "name,price\nCola,1.25\nTea,250\n"
OLD = {"Cola": Decimal("1.25"), "Tea": 250}


def write(file, text, seconds_ago=1):
    file.write_text(text)
    os.utime(file, (time.time() - seconds_ago,) * 2)
    return file


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "prices.csv", LIST)


def test_a_change_is_picked_up_and_leaves_earlier_receipts_alone(file):
    prices = PriceList(file, PRODUCTS)
    before = prices.current()
    file.write_text(LIST.replace("1.25", "1.35"))
    assert (prices.current(), before) == ({"Cola": Decimal("1.35"), "Tea": 250}, OLD)
    write(file, LIST.replace("1.25", ""))
    assert prices.current() == {"Tea": 250}


@pytest.mark.parametrize("text", ["", "name,price\nCola,99p\nTea,3\n", "name,cost\nCola,1\nTea,2\n", None])
def test_a_bad_list_is_reported_once_and_the_old_prices_stay_until_it_is_mended(file, warned, text):
    prices = PriceList(file, PRODUCTS)
    file.unlink() if text is None else write(file, text)
    assert prices.current() == prices.current() == OLD
    assert len(warned) == 1 and "prices.csv" in warned[0] and "old prices stay" in warned[0]
    write(file, LIST.replace("250", "300"))
    assert prices.current()["Tea"] == 300


@pytest.mark.parametrize(("old", "new"), [(LIST, "name,price\nCola,3.75\nTea,475\n"), (LIST.strip(), LIST.strip())])
def test_a_list_cut_at_any_byte_is_not_billed(file, old, new):
    prices = PriceList(write(file, old), PRODUCTS)
    for length in range(len(new)):
        write(file, new[:length])
        assert prices.current() == OLD, new[:length]


def test_a_list_cut_in_a_line_is_not_billed_however_long_it_stays(file):
    prices = PriceList(file, PRODUCTS)
    write(file, "name,price\nCola,1.2", seconds_ago=3600)
    assert prices.current() == OLD


def test_a_row_that_was_deleted_goes_once_the_file_has_been_left_alone(file, monkeypatch):
    prices = PriceList(file, PRODUCTS)
    write(file, "name,price\nCola,2\n")
    assert prices.current() == OLD
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert prices.current() == {"Cola": 2}


def test_a_till_does_not_start_on_a_bad_list(file):
    with pytest.raises(InputError, match="not a price"):
        PriceList(write(file, "Cola,15k\n"), PRODUCTS)
