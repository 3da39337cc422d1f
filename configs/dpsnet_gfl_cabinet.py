"""The paper's recipe at the size of a laptop, for 60 products that stand crowded in a cabinet."""

_base_ = "_base_/small_gfl.py"

data_root = "data/cabinet"
size, window = (512, 288), (256, 192)

model = dict(
    num_classes=60,
    detector=dict(
        # Early layers that are free to learn fit the marks of pasting.
        backbone=dict(
            frozen_stages=2, norm_eval=True, num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(0, 1, 2)
        ),
        neck=dict(in_channels=[64, 128, 256], num_outs=2),
        bbox_head=dict(
            anchor_generator=dict(strides=[8]),
            norm_cfg=dict(_delete_=True, type="BN"),
            loss_cls=dict(loss_weight=2.0),
        ),
        train_cfg=dict(assigner=dict(_delete_=True, type="CentreAssigner")),
    ),
    counting_head=dict(levels=(0, 1)),
    backbone=dict(),  # mmdet's init_detector looks for this key.
)
custom_hooks = [dict(type="ConsistencyCheckHook", score_thr="count", doubt_thr=0.2, erase_doubtful=True, nms_inter=0.8)]
default_hooks = dict(rounds=dict(type="RoundVisualizationHook"))
auto_scale_lr = dict(enable=False, base_batch_size=4)

load = dict(type="LoadPhoto", long_side=max(size))
noise = dict(type="PhotoNoise", strength=0.8)
pack = dict(type="PackDetInputs")

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(
        type="SyntheticCheckoutDataset",
        data_root=data_root,
        exemplars="exemplars.json",
        unlabelled="unlabelled",
        min_pose=0,
        recipe=dict(
            size=size, window=window, scale=(0.16, 0.32), items=(4, 10), tidy=0.3, huddle=0.5, overhang=0.2, stretch=0.3
        ),
        pipeline=[noise, pack],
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
        dict(type="RandomWindow", size=window, zoom=(0.7, 1.15), stretch=0.15),
        noise,
        pack,
    ],
    source=dict(iters=1600, warmup=0.05, floor=0.1),
    rounds=dict(count=5, iters=160, lr=0.4, floor=0.1, real_share=0.5),
    instance=dict(iters=100, lr=0.05, real_share=0.5),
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
