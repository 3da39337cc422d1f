"""Noisy student on SKU-110K, with the paper's detector."""

_base_ = "_base_/noisy_student_sku110k.py"

# From mmdet's model zoo, trained on COCO. A local path works too.
coco_weights = (
    "https://download.openmmlab.com/mmdetection/v2.0/gfl/gfl_r50_fpn_mstrain_2x_coco/"
    "gfl_r50_fpn_mstrain_2x_coco_20200629_213802-37bb1edc.pth"
)

model = dict(
    detector=dict(
        cfg_path="mmdet::gfl/gfl_r50_fpn_1x_coco.py",
        init_cfg=dict(type="Pretrained", checkpoint=coco_weights),
        backbone=dict(init_cfg=None),
        train_cfg=dict(assigner=dict(type="ChunkedATSSAssigner")),
        test_cfg=dict(nms_pre=10_000, max_per_img=3000),
    ),
)
