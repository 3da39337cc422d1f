"""What only a GPU can show. With one, the rest of the suite trains and predicts on it too."""

import copy
from contextlib import contextmanager

import pytest
import torch
from helpers import ROOT
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.config import Config
from mmengine.registry import init_default_scope

from mmdet_aco.models.counting_head import DualPyramidCountingHead

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@contextmanager
def never_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_the_counting_head_and_its_targets_never_wait_for_the_device():
    with torch.device("cuda"):
        head = DualPyramidCountingHead(8, 2, (0, 1), 0, channels=(8,), count_weight=1)
        pyramid = [torch.randn(1, 8, side, side) for side in (16, 8)]
        boxes, kinds = torch.tensor([[4.0, 4, 60, 40], [50, 50, 128, 128]]), torch.tensor([0, 1])
    with never_waiting():
        sum(head.loss(head(pyramid), [boxes], [kinds]).values()).backward()
    assert head.predictor[0].weight.grad.is_cuda


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 0.01), (True, 0.05)])
@pytest.mark.parametrize("name", ["fit_checkout", "dpsnet_gfl_snacks"])
def test_losses_are_those_of_a_cpu_in_float32(name, bf16, tolerance):
    init_default_scope("mmdet")
    config = Config.fromfile(ROOT / f"configs/{name}.py").model
    exact, model = (MODELS.build(config | {"bf16": fast}) for fast in (False, bf16))
    model.load_state_dict(exact.state_dict())
    data = demo_mm_inputs(2, [[3, 128, 160]] * 2, num_items=[3, 0], num_classes=2)
    for sample in data["data_samples"]:
        sample.gt_instances.labels *= 0

    def losses(one):
        terms = one.parse_losses(one(**one.data_preprocessor(copy.deepcopy(data), True), mode="loss"))[1]
        return {key: value.item() for key, value in terms.items()}

    assert losses(model.cuda()) == pytest.approx(losses(exact), rel=tolerance)
