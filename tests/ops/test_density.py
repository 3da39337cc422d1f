import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco.ops.density import density_target


@given(st.lists(st.tuples(st.floats(-20, 110), st.floats(-20, 70), st.floats(0, 200), st.integers(0, 2)), max_size=8))
def test_every_item_counts_one_in_its_own_category_wherever_it_lies(items):
    boxes = torch.tensor([[x, y, x + side, y + side] for x, y, side, _ in items]).reshape(-1, 4)
    categories = torch.tensor([item[3] for item in items], dtype=torch.long)
    counts = density_target(boxes, categories, 3, (8, 12), 8).sum((1, 2))
    assert counts.tolist() == pytest.approx(categories.bincount(minlength=3).tolist(), abs=1e-4)


def test_the_kernel_is_centred_with_sigma_five_24ths_of_the_shorter_side():
    target = density_target(torch.tensor([[100.0, 108, 396, 300]]), torch.tensor([0]), 1, (64, 64), 8)[0]
    rows = torch.arange(64) + 0.5
    assert (target.sum(1) @ rows, target.sum(0) @ rows) == pytest.approx((204 / 8, 248 / 8), abs=1e-3)
    assert (target.sum(1) @ (rows - 25.5) ** 2).sqrt() == pytest.approx(5, abs=1e-2)
