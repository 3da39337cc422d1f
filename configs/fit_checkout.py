"""The class-agnostic DPSNet of `mmdet-aco fit`, which fills in the data, the variables and the schedule."""

_base_ = "_base_/small_gfl.py"
custom_imports = dict(imports=["mmdet_aco", "mmdet_aco.till.fit.check"])

model = dict(
    detector=dict(
        # Early layers that are free to learn fit the marks of pasting, and then do worse on real photos.
        # The fourth stage sees far more than one item. Without it, steps are faster and each teaches more.
        backbone=dict(
            frozen_stages=2, norm_eval=True, num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(0, 1, 2)
        ),
        neck=dict(in_channels=[64, 128, 256], num_outs=2),
        # Every item is found on P3. Group normalisation would make its score depend on how full the counter is.
        bbox_head=dict(
            anchor_generator=dict(strides=[8]),
            reg_max=24,
            norm_cfg=dict(_delete_=True, type="BN"),
            loss_cls=dict(loss_weight=2.0),
        ),
        train_cfg=dict(assigner=dict(_delete_=True, type="CentreAssigner")),
    ),
    counting_head=dict(levels=(0, 1)),
)

pack = dict(type="PackDetInputs")
flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
noise = dict(type="PhotoNoise", strength=0.8, recolour=0.2)

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(
        type="SyntheticCheckoutDataset",
        agnostic=True,
        # Phone photos come from any distance, so a small mask does not mean an unstable pose.
        min_pose=0,
        item_sizes="$item_sizes",
        materials="$materials",
        response="$response",
        recipe=dict(
            size="$size",
            window="$window",
            scale="$scale",
            items="$items",
            tidy="$tidy",
            huddle="$huddle",
            stretch="$stretch",
            max_hidden=0.5,
            stacked=0.15,
            on_edge=0.1,
            overhang=0.2,
            arms=0.2,
            backs=0.25,
        ),
        pipeline=[flip, dict(noise, strength=0.5), pack],
    ),
)
train_cfg = dict(
    type="IterativePseudoLabelLoop",
    label_pipeline=[dict(type="LoadPhoto", long_side="$long_side"), pack],
    pseudo_pipeline=[
        dict(type="LoadAnnotations"),
        dict(type="LoadPhoto", long_side="$long_side"),
        dict(type="EraseDoubtful"),
        dict(type="RandomWindow", size="$window", zoom=(0.75, 1.25), stretch=0.15),
        flip,
        noise,
        pack,
    ],
    source=dict(warmup=0.08, floor=0.2),
    rounds=dict(floor=0.03, trust_from=0.45),
)
val_cfg = test_cfg = None
