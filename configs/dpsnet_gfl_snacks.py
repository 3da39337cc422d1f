"""The paper's recipe at the size of a laptop, for a counter with a few dozen products."""

_base_ = "_base_/small_gfl.py"

data_root = "data/snacks"
size = (160, 288)

model = dict(
    num_classes=19,
    detector=dict(
        neck=dict(out_channels=96),
        bbox_head=dict(
            in_channels=96,
            feat_channels=96,
            stacked_convs=1,
            loss_cls=dict(loss_weight=2.0),
            anchor_generator=dict(octave_base_scale=5),
        ),
    ),
    counting_head=dict(in_channels=96),
    backbone=dict(),  # mmdet's init_detector looks for this key.
)
custom_hooks = [dict(type="ConsistencyCheckHook", score_thr="count", doubt_thr=0.2, nms_inter=0.8)]
default_hooks = dict(rounds=dict(type="RoundVisualizationHook"))
auto_scale_lr = dict(enable=False, base_batch_size=8)

load = dict(type="LoadPhoto", long_side=max(size))
pack = dict(type="PackDetInputs")

train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        type="SyntheticCheckoutDataset",
        data_root=data_root,
        exemplars="exemplars.json",
        backgrounds="backgrounds",
        unlabelled="unlabelled",
        # The exemplars have twice the pixel scale of the 640 px frames.
        recipe=dict(
            size=size,
            scale=(0.15, 0.25),
            one_scale=True,
            items=(2, 7),
            max_hidden=0.3,
            tidy=0.5,
            overhang=0.1,
        ),
        pipeline=[pack],
    ),
)
train_cfg = dict(
    type="IterativePseudoLabelLoop",
    unlabelled=dict(data_root=data_root, photos="unlabelled"),
    label_pipeline=[load, pack],
    pseudo_pipeline=[
        dict(type="LoadAnnotations"),
        load,
        dict(type="EraseDoubtful"),
        dict(type="RandomWindow", size=size, zoom=(0.8, 1.15)),
        dict(type="RandomFlip", prob=0.5, direction="diagonal"),
        dict(type="PhotoNoise", strength=0.6),
        pack,
    ],
    source=dict(iters=1000, warmup=0.05, floor=0.05),
    rounds=dict(count=4, iters=125, lr=0.3, floor=0.1, real_share=0.375),
    instance=dict(iters=50, lr=0.03, real_share=0.375),
)

val_dataloader = test_dataloader = dict(
    batch_size=8,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="RPCDataset",
        data_root=data_root,
        ann_file="val.json",
        test_mode=True,
        pipeline=[load, dict(type="LoadAnnotations"), pack],
    ),
)
val_evaluator = test_evaluator = dict(type="RPCMetric")
