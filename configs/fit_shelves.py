"""The noisy student of `mmdet-aco fit-shelves`, which fills in the data, the variables and the schedule."""

_base_ = "_base_/small_gfl.py"
custom_imports = dict(imports=["mmdet_aco", "mmdet_aco.shelves.scale"])

model = dict(
    counting_head=None,
    detector=dict(
        train_cfg=dict(assigner=dict(type="ChunkedATSSAssigner")),
        test_cfg=dict(nms_pre=10_000, max_per_img=3000),
    ),
)
custom_hooks = [
    dict(type="ShelfScaleCheckHook", score_thr="labelled", nms_inter=0.7, erase_doubtful=True, doubt_thr=0.2)
]

load = dict(type="LoadPhoto")
annotations = dict(type="LoadAnnotations")
pack = dict(type="PackDetInputs")
noise = [
    dict(type="EraseDoubtful"),
    # Photos are taken from any distance, so products are shown from 22 to 75 px across.
    dict(
        type="RandomWindow",
        size=(224, 224),
        item_size=41,
        zoom=(0.54, 1.83),
        stretch=0.5,
        tile=True,
        min_visible=0.5,
    ),
    dict(type="RandomFlip", prob=0.6, direction=["horizontal", "horizontal", "vertical", "diagonal"]),
    dict(type="PhotoNoise", strength=1.3, recolour=0.5),
    pack,
]

train_dataloader = dict(
    batch_size=6,
    num_workers=0,
    dataset=dict(type="RPCDataset", pipeline=[annotations, dict(load, long_side="$labelled_side"), *noise]),
)
train_cfg = dict(
    type="IterativePseudoLabelLoop",
    label_pipeline=[dict(load, long_side="$long_side"), pack],
    pseudo_pipeline=[annotations, dict(load, long_side="$student_side"), *noise],
    source=dict(warmup=0.1, floor=0.05),
    rounds=dict(warmup=0.1, floor=0.03, restart=True, real_share=0.67),
)

val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="RPCDataset", test_mode=True, pipeline=[dict(load, long_side="$val_side"), annotations, pack]),
)
val_evaluator = dict(type="DenseCocoMetric", max_dets=3000)
test_cfg = None
