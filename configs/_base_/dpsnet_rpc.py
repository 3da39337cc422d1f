"""DPSNet on RPC, with its authors' schedule. A config over this one only names its detector."""

_base_ = "runtime.py"

data_root = "data/rpc"
side = 800

model = dict(
    type="DPSNet",
    num_classes=200,
    detector=dict(for_resnet50=dict(depth=101, init_cfg=dict(checkpoint="hf://timm/resnet101.tv_in1k"))),
    counting_head=dict(type="DualPyramidCountingHead", num_categories=1),
    backbone=dict(),  # mmdet's init_detector looks for this key.
)
custom_hooks = [dict(type="ConsistencyCheckHook", score_thr=0.95)]
default_hooks = dict(rounds=dict(type="RoundVisualizationHook"))

flip = dict(type="RandomFlip", prob=0.5)
load = dict(type="LoadPhoto", long_side=side)
pack = dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "level"))

train_dataloader = dict(
    batch_size=8,  # For one GPU. On N, divide it by N.
    num_workers=4,
    dataset=dict(
        type="SyntheticCheckoutDataset",
        data_root=data_root,
        exemplars="instances_train2019.json",
        masks="train2019_masks.json",
        backgrounds="backgrounds",
        unlabelled="test2019",
        # The paper pastes at 0.4 to 0.7 on a board of 1815 px, and then shrinks the board.
        recipe=dict(size=(side, side), scale=(0.4 * side / 1815, 0.7 * side / 1815)),
        renderers=["cyclegan"],
        count=100_000,
        pipeline=[flip, pack],
    ),
)
train_cfg = dict(
    type="IterativePseudoLabelLoop",
    # The paper adapts on the very photos that it scores.
    unlabelled=dict(data_root=data_root, photos="test2019"),
    label_pipeline=[load, pack],
    pseudo_pipeline=[dict(type="LoadAnnotations"), load, dict(type="EraseDoubtful"), flip, pack],
    source=dict(iters=180_000, warmup=500 / 180_000, drops=(120 / 180, 160 / 180)),
    rounds=dict(count=14, iters=10_000, lr=0.1, drops=(7 / 14, 10 / 14, 12 / 14)),
    instance=dict(iters=10_000, lr=0.1, drops=(0.25, 0.5, 0.75)),
    schedule_scale=1.0,
)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4),
    constructor="GroupingConstructor",
    paramwise_cfg=dict(custom_keys=dict(counting_head=dict(lr_mult=1e-5))),
    # A shortened schedule has next to no warm-up, and would diverge without this.
    clip_grad=dict(max_norm=35),
)
auto_scale_lr = dict(enable=False, base_batch_size=8)

val_dataloader = test_dataloader = dict(
    batch_size=4,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="RPCDataset",
        data_root=data_root,
        ann_file=["instances_test2019.json", "instances_val2019.json"],
        test_mode=True,
        pipeline=[load, dict(type="LoadAnnotations"), pack],
    ),
)
val_evaluator = test_evaluator = dict(type="RPCMetric", protocols=["strict", "rpctool"])
