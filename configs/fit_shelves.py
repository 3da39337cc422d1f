"""The student and teacher of `mmdet-aco fit-shelves`, which fills in the data and the length of the schedule."""

_base_ = "_base_/small_gfl.py"
custom_imports = dict(imports=["mmdet_aco", "mmdet_aco.shelves.loop", "mmdet_aco.shelves.student"])

model = dict(
    type="ShelfStudent",
    # Pseudo-boxes have the teacher's loose edges.
    pseudo_weights=dict(loss_cls=1.0, loss_bbox=0.25, loss_dfl=0.25),
    counting_head=None,
    detector=dict(
        # Products are brought to one size, so the last stage, which takes a third of the time, has little to add.
        backbone=dict(num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(0, 1, 2)),
        neck=dict(in_channels=[64, 128, 256], num_outs=2),
        bbox_head=dict(anchor_generator=dict(strides=[8, 16])),
        train_cfg=dict(assigner=dict(type="IgnoringCentreAssigner")),
        test_cfg=dict(nms_pre=10_000, max_per_img=3000),
    ),
)

pipeline = [
    # Photos are taken from any distance and along the aisle, and one holds many sizes.
    dict(type="ShelfWindow", side=224, item_sizes=(25, 72), stretch=0.6, slope=0.3, min_visible=0.5),
    dict(type="SwapPrint", share=1.0),
    dict(type="RandomFlip", prob=0.6, direction=["horizontal", "horizontal", "vertical", "diagonal"]),
    dict(type="PhotoNoise", strength=1.3, recolour=0.5),
    dict(type="PackDetInputs", meta_keys=("img_shape", "is_pseudo")),
]
train_dataloader = dict(
    batch_size=6,
    num_workers=0,
    sampler=dict(type="InfiniteSampler", shuffle=False),
    dataset=dict(type="ShelfDataset", pipeline=pipeline, labelled=3, pseudo=3),
)
train_cfg = dict(
    type="ShelfTrainLoop",
    warmup=0.04,
    floor=0.05,
    burn_in=0.25,
    burn_in_steps=450,
    labelling_share=0.22,
    memory=0.05,
)
val_cfg = test_cfg = None
