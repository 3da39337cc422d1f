"""The class-agnostic DPSNet of `mmdet-aco fit`, which fills in the data, the sizes and the schedule."""

_base_ = "_base_/small_gfl.py"

model = dict(
    detector=dict(
        # Early layers that are free to learn fit the marks of pasting, and then do worse on real photos.
        backbone=dict(frozen_stages=2, norm_eval=True),
        # Every item is found on P3. Group normalisation would make its score depend on how full the counter is.
        bbox_head=dict(
            anchor_generator=dict(strides=[8]),
            reg_max=24,
            norm_cfg=dict(_delete_=True, type="BN"),
            loss_cls=dict(loss_weight=2.0),
        ),
        train_cfg=dict(assigner=dict(_delete_=True, type="CentreAssigner")),
    ),
)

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
        recipe=dict(max_hidden=0.4, overhang=0.15, arms=0.2, backs=0.25),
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
    rounds=dict(floor=0.03, trust_from=0.45),
)
val_cfg = test_cfg = None
