from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope

from mmdet_aco.engine.consistency import ConsistencyCheckHook
from mmdet_aco.engine.round_report import summarise
from mmdet_aco.engine.sales_check import SalesCheckHook
from mmdet_aco.engine.schedule import Phase, plan
from mmdet_aco.io.pseudo_labels import PseudoLabel

BOXES = np.array([[0.0, 0, 10, 10], [20, 0, 30, 10], [22, 2, 26, 6]])


def judged(scores, counts, categories=(0, 0), **options):
    hook = ConsistencyCheckHook(**options)
    hook.category_of_label = np.array(categories)
    return hook.judge(PseudoLabel(Path("a"), (40, 20), BOXES, np.array(scores), np.array([0, 1, 1]), np.array(counts)))


@pytest.mark.parametrize(
    ("scores", "counts", "categories", "accepted"),
    [
        ([0.99, 0.96, 0.5], [2.4], (0, 0), True),
        ([0.99, 0.96, 0.5], [2.6], (0, 0), False),
        ([0.99, 0.96, 0.5], [0.9, 1.2], (0, 1), True),
        ([0.99, 0.96, 0.5], [2.0, 0.0], (0, 1), False),
        ([0.1, 0.1, 0.1], [0.0], (0, 0), False),
        ([0.99, 0.1, 0.1], [], (), True),
    ],
)
def test_equation_1(scores, counts, categories, accepted):
    assert (not judged(scores, counts, categories).rejected) == accepted


def test_only_a_rejected_photo_has_doubtful_boxes_and_nms_inter_cleans_first():
    assert judged([0.99, 0.5, 0.01], [2]).doubtful.tolist() == [BOXES[1].tolist()]
    assert not len(judged([0.99, 0.5, 0.01], [1]).doubtful)
    assert len(judged([0.99, 0.98, 0.97], [], nms_inter=0.7).boxes) == 2


def test_the_report_scores_counts_and_labels_against_the_truth():
    truth = {Path("a"): (BOXES, np.array([0, 0, 0]))}
    report = summarise([judged([0.99, 0.96, 0.5], [2.25])], truth, np.zeros(2, int))
    expected = {"accepted": 1, "items": 2, "count_gap": 0.25, "count_mae": 0.75, "label_accuracy": 0.5}
    assert report == expected | {"photos": 1, "rejected": {}}


def test_few_accepted_photos_get_a_smaller_share_of_the_batch():
    phase = Phase(real_share=0.4, trust_from=0.5)
    assert [phase.share_of(accepted) for accepted in (0, 0.25, 0.5, 1)] == [0, 0.1, 0.4, 0.4]


def test_the_rpc_configs_follow_the_papers_schedule():
    loop = Config.fromfile(ROOT / "configs/dpsnet_cascade_rpc.py").train_cfg
    stages = plan({name: loop[name] for name in ("source", "rounds", "instance")}, {}, 1)

    def rate(iteration):
        return 0.01 * next(stage for stage in stages if iteration < stage.end).lr_factor(iteration)

    assert (len(stages), stages[-1].end) == (16, 330_000)
    expected = {
        119_999: 2,
        120_000: 3,
        160_000: 4,
        180_000: 3,
        249_999: 3,
        250_000: 4,
        280_000: 5,
        300_000: 6,
        320_000: 3,
        322_500: 4,
    }
    assert {iteration: round(-np.log10(rate(iteration)), 6) for iteration in expected} == expected


def test_grouping_keeps_each_parameters_settings():
    init_default_scope("mmdet")
    config = Config.fromfile(ROOT / "configs/fit_checkout.py")
    model = MODELS.build(config.model)

    def settings(constructor):
        groups = build_optim_wrapper(model, config.optim_wrapper | {"constructor": constructor, "optimizer": adam})
        groups = groups.optimizer.param_groups
        return len(groups), {id(p): (group["lr"], group["weight_decay"]) for group in groups for p in group["params"]}

    adam = {"type": "AdamW", "lr": 1.0, "weight_decay": 0.1, "fused": None}
    (few, ours), (many, stock) = settings("GroupingConstructor"), settings("DefaultOptimWrapperConstructor")
    assert ours == stock
    assert few < 8 < many


@pytest.mark.parametrize(
    ("sold", "scores", "labels", "rejected"),
    [
        ("a,1\n1.jpg,b,1", [0.99, 0.2, 0.01], [0, 1], ""),
        ("a,2", [0.99, 0.97, 0.3], [0, 0], ""),
        ("a,1", [0.99, 0.97, 0.3], None, "a confident box is on no line"),
        ("a,1\n1.jpg,b,2", [0.99, 0.97, 0.3], None, "an item that was sold has no box"),
        ("a,1\n1.jpg,b,-1", [0.99, 0.01, 0.01], None, "voided"),
    ],
)
def test_a_sale_vouches_for_a_weak_box_and_chooses_its_name(tmp_path, sold, scores, labels, rejected):
    (tmp_path / "sales.csv").write_text(f"photo,product,quantity\n1.jpg,{sold}\n")
    hook = SalesCheckHook(str(tmp_path / "sales.csv"))
    hook.tie(["a", "b"], [Path("1.jpg")])
    seen = PseudoLabel(
        Path("1.jpg"), (40, 20), BOXES[[0, 1, 1]], np.array(scores), np.array([0, 1, 0]), np.array([7.0])
    )
    label = hook.judge(seen)
    assert rejected in label.rejected if rejected else (label.rejected, label.labels.tolist()) == ("", labels)
