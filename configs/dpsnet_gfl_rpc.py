_base_ = "_base_/dpsnet_rpc.py"

model = dict(
    detector=dict(
        cfg_path="mmdet::gfl/gfl_r50_fpn_1x_coco.py",
        bbox_head=dict(type="BatchedGFLHead"),
        test_cfg=dict(nms=dict(class_agnostic=True)),
    ),
    # GFL's pyramid is P3 to P7.
    counting_head=dict(fuse_at=0),
)
# GFL's scores estimate IoU, and seldom reach 0.95.
custom_hooks = [dict(type="ConsistencyCheckHook", score_thr="count")]
