import numpy as np
import pytest
import torch
from helpers import random_boxes
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco.ops import nms_inter
from mmdet_aco.ops.boxes import overlaps
from mmdet_aco.ops.nms import best_overlaps, discount_parts, nms_indices, suppress

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def reference(boxes, scores, threshold):
    def overlap(a, b):
        shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
        smaller = min((a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]))
        return shared / smaller if smaller else 0

    keep = []
    for index in sorted(range(len(boxes)), key=lambda index: -scores[index]):
        if all(overlap(boxes[index], boxes[kept]) <= threshold for kept in keep):
            keep.append(index)
    return keep


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@given(st.lists(st.tuples(*[st.integers(0, 8)] * 5), max_size=30), st.sampled_from([0, 0.25, 0.5, 1]))
def test_matches_a_plain_reference_with_ties_and_zero_areas(device, dtype, rows, threshold):
    # Steps of 64 are exact in half precision, where their areas would overflow.
    boxes = [[64 * x, 64 * y, 64 * (x + w), 64 * (y + h)] for x, y, w, h, _ in rows]
    scores = [row[4] / 8 for row in rows]
    tensors = (torch.tensor(values, dtype=dtype, device=device) for values in (np.reshape(boxes, (-1, 4)), scores))
    dets, keep = nms_inter(*tensors, threshold)
    assert keep.tolist() == reference(boxes, scores, threshold)
    assert dets.tolist() == [[*boxes[index], scores[index]] for index in keep]
    assert (dets.dtype, dets.shape[1], keep.dtype) == (dtype, 5, torch.int64)


@pytest.mark.parametrize("seed", range(3))
def test_blocks_and_the_device_path_change_nothing(seed):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, 600, extent=400), np.sort(rng.random(600))[::-1]
    expected = reference(boxes.tolist(), scores, 0.5)
    assert nms_inter(boxes, scores, 0.5)[1].tolist() == expected
    later = torch.ones(37, 37, dtype=torch.bool).triu(1)
    assert suppress(torch.tensor(boxes).T, torch.arange(600), 0.5, "smaller", torch, later).tolist() == expected


@pytest.mark.parametrize("count", [500, 6000])
def test_suppression_by_union_matches_torchvision(count):
    from torchvision.ops import nms

    rng = np.random.default_rng(0)
    boxes, scores = random_boxes(rng, count), rng.random(count)
    assert (
        nms_indices(boxes, scores, 0.4, "union").tolist()
        == nms(torch.tensor(boxes), torch.tensor(scores), 0.4).tolist()
    )


# From split_thr boxes on, mmcv works class by class whatever the kind of NMS.
@pytest.mark.parametrize(
    ("agnostic", "split_thr", "expected"), [(False, 1, [0, 2]), (False, 9, [0, 2]), (True, 9, [0])]
)
def test_mmcv_finds_it_by_name(agnostic, expected, split_thr):
    import mmdet  # noqa: F401
    from mmcv.ops import batched_nms

    boxes = torch.tensor([[0.0, 0, 100, 100], [10, 10, 30, 30], [50, 50, 70, 70]])
    config = {"type": "nms_inter", "iou_threshold": 0.5, "class_agnostic": agnostic, "split_thr": split_thr}
    keep = batched_nms(boxes, torch.tensor([0.9, 0.8, 0.7]), torch.tensor([0, 0, 1]), config)[1]
    assert keep.tolist() == expected


def test_a_box_within_a_better_one_is_discounted_and_one_apart_is_not():
    boxes = np.array([[0.0, 0, 10, 10], [0, 0, 5, 10], [20, 0, 30, 10]])
    # The second lies wholly within the first, at an IoU of a half.
    assert discount_parts(boxes[::-1], np.array([0.1, 0.8, 0.9])) == pytest.approx([0.1, 0.8 * (1 - 0.3 - 0.25), 0.9])
    assert discount_parts(boxes[:0], np.zeros(0)).shape == (0,)


@pytest.mark.parametrize("over", ["union", "smaller"])
@pytest.mark.parametrize("counts", [(0, 5), (5, 0), (1500, 700)])
def test_best_overlaps_are_those_of_every_pair(over, counts):
    boxes, others = (random_boxes(np.random.default_rng(count), count, extent=3000) for count in counts)
    others[:1] = 0, 0, 2000, 2000
    every = overlaps(boxes, others, over)
    best, partners = best_overlaps(boxes, others, over)
    assert best.tolist() == every.max(1, initial=0).tolist()
    assert every[best > 0, partners[best > 0]].tolist() == best[best > 0].tolist()
