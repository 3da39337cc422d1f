import copy

import numpy as np
import pytest
import torch
from helpers import random_boxes
from mmcv.ops import RoIAlign
from mmdet.models.task_modules import ATSSAssigner
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

from mmdet_aco import config_path
from mmdet_aco.inference.export import export
from mmdet_aco.inference.loading import write_detector
from mmdet_aco.inference.torch_backend import as_network, load_detector
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.model_folder import ModelFolder
from mmdet_aco.models import assigner
from mmdet_aco.models.counting_head import DualPyramidCountingHead
from mmdet_aco.models.detector_config import resolve_detector
from mmdet_aco.ops.boxes import overlaps
from mmdet_aco.structures import Product

TINY = {
    "backbone": {"depth": 18, "base_channels": 8, "stem_channels": 8, "init_cfg": None},
    "neck": {"in_channels": [8, 16, 32, 64]},
}
ONE_STAGE, TWO_STAGE = (
    "mmdet::retinanet/retinanet_r50_fpn_1x_coco.py",
    "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py",
)


@pytest.fixture(autouse=True)
def seeded_scope():
    init_default_scope("mmdet")
    torch.manual_seed(0)


def dpsnet(base=ONE_STAGE, classes=4, bf16=False, **head):
    head = {"type": "DualPyramidCountingHead", "fuse_at": 0, **head}
    config = {"detector": {"cfg_path": base, **TINY}, "counting_head": head, "num_classes": classes, "bf16": bf16}
    return MODELS.build({"type": "DPSNet", **config})


def batch(*shapes):
    samples = [DetDataSample(metainfo={"img_shape": s, "ori_shape": s, "scale_factor": (1.0, 1.0)}) for s in shapes]
    for sample in samples:
        sample.gt_instances = InstanceData(bboxes=torch.tensor([[4.0, 4, 40, 30]]), labels=torch.tensor([1]))
    return {"inputs": [torch.randint(255, (3, *shape), dtype=torch.uint8) for shape in shapes], "data_samples": samples}


def test_parameter_counts_are_those_of_table_iv():
    def count(**options):
        return sum(parameter.numel() for parameter in DualPyramidCountingHead(**options).parameters())

    assert count() == 853_505
    assert round(count(levels=(1,), channels=(512, 256, 128, 64), dilation=2), -4) == 2_730_000


def test_fusion_is_the_papers_resize_then_convolve():
    head, pyramid = (
        DualPyramidCountingHead(4, channels=(4,)),
        [torch.randn(1, 4, side, side) for side in (20, 10, 5, 3, 2)],
    )

    def onto(level, features, target):
        resized = torch.nn.functional.interpolate(features, pyramid[target].shape[2:], mode="bilinear")
        return head.fusion[str(level)](resized)

    above = onto(2, pyramid[2] + onto(3, pyramid[3] + onto(4, pyramid[4], 3), 2), 1)
    torch.testing.assert_close(head(pyramid), head.predictor(pyramid[1] + above + onto(0, pyramid[0], 1)).relu())


def test_the_loss_is_squared_error_summed_over_cells():
    # One item in a one-cell map has a target of exactly 1.
    maps, boxes = [torch.full((1, 1, 1), value) for value in (0.5, 3.0)], [torch.tensor([[0.0, 0, 8, 8]])] * 2
    assert DualPyramidCountingHead().loss(maps, boxes, [torch.tensor([0])] * 2) == {"loss_density": (0.25 + 4) / 2}


def test_padding_adds_nothing_to_a_count_and_prediction_skips_the_head():
    model, calls = dpsnet().eval(), []
    torch.nn.init.zeros_(model.counting_head.predictor[-1].weight)
    torch.nn.init.ones_(model.counting_head.predictor[-1].bias)
    model.counting_head.register_forward_hook(lambda *_: calls.append(1))
    model.test_step(batch((40, 56)))
    assert not calls
    assert [s.pred_counts.item() for s in model.count_step(batch((40, 56), (100, 128)))] == [5 * 7, 13 * 16]


@pytest.mark.parametrize("counting", [True, False])
def test_a_sixth_detector_trains_and_the_head_always_gets_a_gradient(counting):
    model = copy.deepcopy(dpsnet(bf16=True))
    model.counting = counting
    losses = model(**model.data_preprocessor(batch((64, 64), (48, 80)), True), mode="loss")
    model.parse_losses(losses)[0].backward()
    assert set(losses) == {"loss_cls", "loss_bbox", "loss_density"}
    assert (losses["loss_density"] > 0) == counting
    assert all(parameter.grad is not None for parameter in model.counting_head.parameters())


def test_density_categories():
    model = dpsnet(num_categories=2)
    with pytest.raises(InputError, match="super-categories are unknown"):
        model(**model.data_preprocessor(batch((64, 64)), True), mode="loss")
    model.group_products(["drink", "snack", "snack", "drink"])
    assert model.category_of_label.tolist() == [0, 1, 1, 0]
    assert dpsnet(num_categories=4).category_of_label.tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="3 super-categories"):
        model.group_products("abca")


@pytest.mark.parametrize("base", [ONE_STAGE, TWO_STAGE])
def test_nms_inter_leaves_no_nested_box_on_a_stock_detector(base):
    def worst_nesting(kind):
        test = {"score_thr": 0.0, "nms": {"type": kind, "iou_threshold": 0.5}}
        changes = {"test_cfg": test if base == ONE_STAGE else {"rcnn": test, "rpn": {"max_per_img": 50}}}
        detector = MODELS.build(resolve_detector({"cfg_path": base, **TINY, **changes}, 1)).eval()
        with torch.no_grad():
            boxes = detector.test_step(batch((96, 96)))[0].pred_instances.bboxes.numpy()
        return np.triu(overlaps(boxes, boxes, "smaller"), 1).max()

    assert worst_nesting("nms_inter") <= 0.5 < worst_nesting("nms")


def test_the_exportable_graph_decodes_as_gfl_does():
    model, data = dpsnet("mmdet::gfl/gfl_r50_fpn_1x_coco.py", classes=1, smooth=True).eval(), batch((64, 96))
    model.detector.bbox_head.test_cfg.nms.iou_threshold = 1.0
    torch.nn.init.constant_(model.detector.bbox_head.gfl_reg.bias[::17], 4)
    _, found = as_network(model)([np.zeros((64, 96, 3), np.uint8), data["inputs"][0].permute(1, 2, 0).numpy()])
    with torch.no_grad():
        (sample,) = model.count_step(data)
    expected = sample.pred_instances.cpu().numpy()
    assert len(expected) > 1
    assert np.abs(expected.bboxes[:, None] - found.boxes).max(2).min(1).max() < 1e-2
    assert (found.scores.max(), found.count) == pytest.approx(
        (expected.scores.max(), sample.pred_counts.item()), rel=1e-4
    )


@pytest.mark.parametrize("boxes", [0, 1, 90])
def test_chunked_assignment_is_atss(monkeypatch, boxes):
    monkeypatch.setattr(assigner, "_PAIRS", 7 * 500)
    rng = np.random.default_rng(0)
    priors = InstanceData(priors=torch.tensor(random_boxes(rng, 500), dtype=torch.float32))
    truth = InstanceData(bboxes=torch.tensor(random_boxes(rng, boxes), dtype=torch.float32), labels=torch.arange(boxes))
    ours, stock = (
        kind(topk=9).assign(priors, [400, 100], truth) for kind in (assigner.ChunkedATSSAssigner, ATSSAssigner)
    )
    assert (ours.gt_inds.tolist(), ours.labels.tolist()) == (stock.gt_inds.tolist(), stock.labels.tolist())


@pytest.mark.parametrize(
    ("boxes", "owners"),
    [
        ([], [0, 0, 0, 0, 0, 0]),
        # The wide box's three nearest locations are 16, 24 and 32, and it loses the last to the narrow one.
        ([[-4, -4, 50, 4], [29, -4, 35, 4]], [0, 0, 1, 1, 2, 0]),
    ],
)
def test_each_box_gets_the_locations_nearest_its_centre(boxes, owners):
    priors = InstanceData(priors=torch.tensor([[x - 9.0, -9, x + 9, 9] for x in range(0, 48, 8)]))
    truth = InstanceData(bboxes=torch.tensor(boxes).float().reshape(-1, 4), labels=torch.arange(len(boxes)) + 5)
    result = assigner.CentreAssigner(topk=3).assign(priors, [6], truth)
    assert result.gt_inds.tolist() == owners
    assert result.labels.tolist() == [owner + 4 if owner else -1 for owner in owners]


@pytest.mark.parametrize("counts", [(0, 0), (0, 1), (12, 5)])
def test_the_batched_head_has_gfls_losses_and_gradients(counts):
    rng, results = np.random.default_rng(0), []
    stock = resolve_detector({"cfg_path": "mmdet::gfl/gfl_r50_fpn_1x_coco.py"}, 3)
    truths = [
        InstanceData(bboxes=torch.tensor(random_boxes(rng, n, 60, 130)).float(), labels=torch.arange(n) % 3)
        for n in counts
    ]
    metas = [{"img_shape": shape, "pad_shape": shape} for shape in ((256, 192), (192, 256))]
    maps = [[torch.randn(2, width, side, side, requires_grad=True) for side in (32, 16, 8, 4, 2)] for width in (3, 68)]
    for kind in ("GFLHead", "BatchedGFLHead"):
        head = MODELS.build(stock.bbox_head | {"type": kind, "train_cfg": stock.train_cfg})
        losses = [
            sum(loss) if isinstance(loss, list) else loss for loss in head.loss_by_feat(*maps, truths, metas).values()
        ]
        results.append((losses, torch.autograd.grad(sum(losses), maps[0] + maps[1])))
    torch.testing.assert_close(*results)


def test_the_batched_head_honours_ignored_regions():
    stock = resolve_detector({"cfg_path": "mmdet::gfl/gfl_r50_fpn_1x_coco.py"}, 1)
    stock.train_cfg.assigner.ignore_iof_thr = 0.1
    truth = [InstanceData(bboxes=torch.tensor([[4.0, 4, 40, 30]]), labels=torch.tensor([0]))]
    ignored = [InstanceData(bboxes=torch.tensor([[64.0, 64, 128, 128]]))]
    metas = [{"img_shape": (128, 128), "pad_shape": (128, 128)}]
    maps = [[torch.randn(1, width, side, side) for side in (16, 8, 4, 2, 1)] for width in (1, 68)]

    def loss(kind, regions):
        head = MODELS.build(stock.bbox_head | {"type": kind, "train_cfg": stock.train_cfg, "stacked_convs": 0})
        return float(torch.as_tensor(head.loss_by_feat(*maps, truth, metas, regions)["loss_cls"]).sum())

    assert loss("BatchedGFLHead", ignored) == pytest.approx(loss("GFLHead", ignored))
    assert loss("BatchedGFLHead", ignored) < 0.9 * loss("BatchedGFLHead", None)


def test_class_agnostic_suppression_ignores_classes_past_10000_boxes():
    from mmdet.models.dense_heads.base_dense_head import batched_nms

    same = torch.tensor([[0.0, 0, 9, 9]]).repeat(10_001, 1), torch.rand(10_001), torch.arange(10_001) % 3
    agnostic = {"type": "nms", "iou_threshold": 0.5, "class_agnostic": True}
    detector = {"cfg_path": ONE_STAGE, **TINY, "test_cfg": {"nms": agnostic}}
    in_dpsnet = MODELS.build({"type": "DPSNet", "detector": detector}).detector.bbox_head.test_cfg.nms
    configs = agnostic, in_dpsnet, agnostic | {"type": "nms_inter"}
    assert [len(batched_nms(*same, config)[1]) for config in configs] == [3, 1, 1]


def test_the_weights_hold_no_float64_which_mps_lacks_and_the_threshold_stays_exact():
    model = dpsnet()
    model.load_state_dict({"score_threshold": torch.tensor(0.35, dtype=torch.float64)}, strict=False)
    assert torch.float64 not in {tensor.dtype for tensor in model.state_dict().values()}
    assert model.threshold == 0.35


@pytest.mark.parametrize(
    ("base", "changes", "depth"),
    [
        (ONE_STAGE, None, 101),
        (ONE_STAGE, {"depth": 152}, 152),
        ("mmdet::retinanet/retinanet_r18_fpn_1x_coco.py", None, 18),
        ("mmdet::retinanet/retinanet_r50-caffe_fpn_1x_coco.py", None, 50),
    ],
)
def test_a_recipes_backbone_only_replaces_torchvisions_resnet50(base, changes, depth):
    assert resolve_detector({"cfg_path": base, "for_resnet50": {"depth": 101}}, 1, changes).backbone.depth == depth


def roi_layer_types(detector):
    return {type(module) for module in detector.modules() if isinstance(module, RoIAlign)}


def test_a_users_roi_align_is_mmcvs_own():
    assert roi_layer_types(dpsnet(TWO_STAGE)) == {RoIAlign}


@pytest.mark.parametrize("name", ["fpn", "mask", "libra", "cascade"])
def test_the_papers_rcnns_name_the_faster_roi_align(name):
    detector = resolve_detector(Config.fromfile(config_path(f"dpsnet_{name}_rpc.py")).model.detector)
    extractors = [part for key, part in detector.roi_head.items() if key.endswith("roi_extractor")]
    assert extractors
    for extractor in extractors:
        (kind,) = roi_layer_types(MODELS.build(extractor))
        assert kind is not RoIAlign


@pytest.mark.parametrize("name", ["fpn", "mask", "libra"])
def test_the_papers_rcnns_become_models_and_export_with_mmdets_own_parts(name, tmp_path):
    detector = resolve_detector(Config.fromfile(config_path(f"dpsnet_{name}_rpc.py")).model.detector, 1)
    detector.backbone.update(TINY["backbone"])
    (detector.neck[0] if name == "libra" else detector.neck).update(TINY["neck"])
    detector.test_cfg.rpn.max_per_img, detector.test_cfg.rcnn.max_per_img = 8, 1
    model = MODELS.build({"type": "DPSNet", "detector": detector})
    write_detector(tmp_path / "model", model, kind="shelves", products=[Product(1, "item")], long_side=64)
    stored = load_detector(ModelFolder(tmp_path / "model"))
    assert RoIAlign not in roi_layer_types(stored)
    (found,) = as_network(stored)([np.zeros((64, 64, 3), np.uint8)])
    assert len(found.boxes) == 1

    plain = Config.fromfile(export(tmp_path / "model", tmp_path / "plain", "mmdet") / "config.py")
    modules = MODELS.build(plain.model).modules()
    assert not [module for module in modules if type(module).__module__.startswith("mmdet_aco")]


@pytest.mark.parametrize("name", ["fpn", "libra", "cascade"])
def test_the_papers_rcnns_have_stock_mmdets_losses_and_gradients(name):
    detector = resolve_detector(Config.fromfile(config_path(f"dpsnet_{name}_rpc.py")).model.detector, 4)
    detector.backbone.update(TINY["backbone"])
    (detector.neck[0] if name == "libra" else detector.neck).update(TINY["neck"])
    detector.train_cfg.rpn_proposal.max_per_img = 20
    ours, results = MODELS.build({"type": "DPSNet", "detector": detector}), []
    detector.rpn_head.type = "RPNHead"
    detector.roi_head.bbox_roi_extractor.type = "SingleRoIExtractor"
    stock = MODELS.build(detector)
    stock.load_state_dict(ours.detector.state_dict())
    data = stock.data_preprocessor(batch((64, 96), (80, 48)), True)
    for model in (ours, stock):
        torch.manual_seed(0)
        np.random.seed(0)
        total, losses = model.parse_losses(model(**data, mode="loss"))
        results.append((losses, torch.autograd.grad(total, [p for p in model.parameters() if p.requires_grad])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_a_relu_that_has_died_at_any_rate_stops_the_run():
    head = DualPyramidCountingHead(in_channels=4, channels=(4,))
    truth = [torch.tensor([[0.0, 0, 8, 8]])], [torch.tensor([0])]
    for step in range(350):
        head.loss([torch.full((1, 2, 2), float(step == 150))], *truth)
    with pytest.raises(InputError, match="ReLU has died"):
        head.loss([torch.zeros(1, 2, 2)], *truth)


@pytest.mark.parametrize(
    ("name", "changes", "cap"),
    [
        ("atss/atss_r50_fpn_1x_coco.py", {}, 1000),
        ("atss/atss_r50_fpn_1x_coco.py", {"test_cfg": {"max_per_img": 7}}, 7),
        ("faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", {}, 1000),
        ("deformable_detr/deformable-detr_r50_16xb2-50e_coco.py", {}, 300),
        ("deformable_detr/deformable-detr_r50_16xb2-50e_coco.py", {"num_queries": 50}, 50),
    ],
)
def test_any_detector_of_noisy_student_can_label_a_whole_shelf(name, changes, cap):
    model = Config.fromfile(config_path("_base_/noisy_student_sku110k.py")).model
    limits = resolve_detector({**model.detector, "cfg_path": f"mmdet::{name}", **changes}, model.num_classes).test_cfg
    assert limits.get("rcnn", limits).max_per_img == cap
