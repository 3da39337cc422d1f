"""The class-agnostic DPSNet of `mmdet-aco fit`, which fills in the data, the sizes and the schedule."""

_base_ = "_base_/small_gfl.py"

load = dict(type="LoadPhoto", long_side=None)
pack = dict(type="PackDetInputs")
flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])

train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        type="SyntheticCheckoutDataset",
        agnostic=True,
        # Phone photos come from any distance, so a small mask does not mean an unstable pose.
        min_pose=0,
        recipe=dict(max_hidden=0.4, overhang=0.15, stretch=0.2, arms=0.2),
        pipeline=[flip, pack],
    ),
)
train_cfg = dict(
    type="IterativePseudoLabelLoop",
    label_pipeline=[load, pack],
    pseudo_pipeline=[
        dict(type="LoadAnnotations"),
        load,
        dict(type="RandomWindow", zoom=(0.8, 1.15), stretch=0.15),
        flip,
        dict(type="PhotoNoise", strength=0.8, recolour=0.2),
        pack,
    ],
    source=dict(warmup=0.05, floor=0.1),
    rounds=dict(count=3, lr=0.4, floor=0.03, real_share=0.375, trust_from=0.45),
)
val_cfg = test_cfg = None
