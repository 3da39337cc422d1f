"""Noisy student for dense shelves, with the paper's schedule. A config over this one only names its detector.

The paper's photos and video are private. As a substitute, a seeded tenth of SKU-110K's training photos keeps
its labels, and the rest is used without them. For your own, set train_cfg.unlabelled.photos to any folder.
"""

_base_ = "runtime.py"

data_root = "data/SKU110K"
labels = "annotations/annotations_{}.csv"
labelled_share = 0.1

model = dict(
    type="DPSNet",
    num_classes=1,
    # Most detectors stop at 100 boxes, and a student would learn the rest of a shelf as background.
    detector=dict(for_resnet50=dict(init_cfg=dict(checkpoint="hf://timm/resnet50.tv_in1k")), max_per_img=1000),
    backbone=dict(),  # mmdet's init_detector looks for this key.
)
custom_hooks = [dict(type="ConsistencyCheckHook", score_thr="labelled", nms_inter=0.7)]
default_hooks = dict(rounds=dict(type="RoundVisualizationHook"))

load = dict(type="LoadPhoto", long_side=1333)
pack = dict(type="PackDetInputs")
noisy = [
    dict(type="LoadAnnotations"),
    load,
    dict(type="RandomWindow", zoom=(0.6, 1.4)),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PhotoNoise"),
    pack,
]

train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    dataset=dict(
        type="SKU110KDataset",
        data_root=data_root,
        ann_file=labels.format("train"),
        split=(0, labelled_share),
        pipeline=noisy,
    ),
)
train_cfg = dict(
    type="IterativePseudoLabelLoop",
    unlabelled=dict(data_root=data_root, photos=labels.format("train"), split=(labelled_share, 1)),
    label_pipeline=[load, pack],
    pseudo_pipeline=noisy,
    # The paper gives 30 epochs with steps, but not where the steps are. These are mmdet's usual places.
    source=dict(epochs=30, warmup=0.01, drops=(8 / 12, 11 / 12)),
    rounds=dict(count=2, epochs=30, warmup=0.01, drops=(8 / 12, 11 / 12), restart=True),
    keep_best="dense/AP",
    checks=30,
    schedule_scale=1.0,
)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=35),
)
auto_scale_lr = dict(enable=False, base_batch_size=2)

val_dataloader, test_dataloader = (
    dict(
        batch_size=1,
        num_workers=2,
        sampler=dict(type="DefaultSampler", shuffle=False),
        dataset=dict(
            type="SKU110KDataset",
            data_root=data_root,
            ann_file=labels.format(part),
            test_mode=True,
            pipeline=[load, dict(type="LoadAnnotations"), pack],
        ),
    )
    for part in ("val", "test")
)
# The paper's cap, although some photos hold more.
val_evaluator = test_evaluator = dict(type="DenseCocoMetric", max_dets=300)
