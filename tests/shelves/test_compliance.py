import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco.shelves.compliance import compare, plan_of

BAY = np.array([0, 0, 9, 9])


def seen(shelf):
    """A letter is a facing, `?` an unknown one, and a capital one that is in doubt between that product and `z`."""
    letters, rows = shelf.replace("/", ""), shelf.split("/")
    starts = np.cumsum([0, *map(len, rows)])
    boxes = np.reshape([(x, y, x + 1, y + 1) for y, row in enumerate(rows) for x in range(len(row))], (-1, 4))
    names = [letter if letter.islower() else None for letter in letters]
    guesses = [[letter.lower(), "z"] * letter.isupper() for letter in letters]
    return (
        [list(range(start, start + len(row))) for start, row in zip(starts, rows, strict=False)],
        boxes,
        names,
        guesses,
    )


def compared(planned, shelf):
    rows, _, names, _ = seen(planned)
    return compare(plan_of(names, rows), *seen(shelf), BAY)


@pytest.mark.parametrize(
    ("shelf", "score", "expected"),
    [
        ("aabbbc/dde?", 1, []),
        ("aABbbc/dde?", 1, []),
        ("bbbc/dde?", 0.8, [("out_of_stock", "a", 1, 1, 0)]),
        ("aabc/dde?", 0.8, [("short", "b", 1, 2, 1)]),
        ("aacbbb/dde?", 0.9, [("misplaced", "c", 1, None, 1)]),
        ("aabbb/ddec?", 0.9, [("misplaced", "c", 2, None, 1)]),
        ("aaxbbbc/dde?", 10 / 11, [("unplanned", "x", 1, None, 1)]),
        ("aabbb?/dde?", 9 / 11, [("out_of_stock", "c", 1, 3, 0), ("unplanned", None, 1, None, 1)]),
        ("aaabbbc/dde?", 1, [("extra", "a", 1, 1, 3)]),
        ("dde?", 0.4, [("out_of_stock", name, 1, position, 0) for position, name in enumerate("abc", 1)]),
        ("x/aabbbc/dde?", 10 / 11, [("unplanned", "x", None, None, 1)]),
    ],
)
def test_one_fault_shifts_nothing_else(shelf, score, expected):
    result = compared("aabbbc/dde?", shelf)
    assert [(one.kind, one.product, one.row, one.position, one.found) for one in result.findings] == expected
    assert result.score == pytest.approx(score)


def test_a_row_of_wrong_products_keeps_its_number():
    found = [(one.kind, one.product, one.row) for one in compared("aa/bb/cc", "aa/xx/cc").findings]
    assert found == [("out_of_stock", "b", 2), ("unplanned", "x", 2)]


def test_the_place_of_a_missing_product_stays_in_the_bay():
    (finding,) = compared("aaaaaaabbbbb", "aaaaaaa").findings
    assert finding.box.tolist() == [7, 0, 9, 1]


def test_a_photo_without_facings_lacks_everything():
    result = compare(plan_of(["a"], [[0]]), [], np.zeros((0, 4)), [], [], BAY)
    assert (result.score, [(one.kind, one.box) for one in result.findings]) == (0, [("out_of_stock", None)])


@given(st.lists(st.text("abc?", min_size=2, max_size=8), min_size=1, max_size=3), st.integers(0, 7))
def test_one_facing_less_is_one_finding(rows, place):
    place %= len(rows[0])
    assert compared("/".join(rows), "/".join(rows)).findings == []
    (finding,) = compared("/".join(rows), "/".join([rows[0][:place] + rows[0][place + 1 :], *rows[1:]])).findings
    assert (finding.product or "?", finding.planned - finding.found) == (rows[0][place], 1)
