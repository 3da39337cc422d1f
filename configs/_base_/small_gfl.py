"""A DPSNet that trains in minutes on a CPU: GFL with ResNet-18 and a narrow pyramid of P3 to P5."""

_base_ = "runtime.py"

width = 64

model = dict(
    type="DPSNet",
    num_classes=1,
    bf16=True,
    detector=dict(
        cfg_path="mmdet::gfl/gfl_r50_fpn_1x_coco.py",
        backbone=dict(
            depth=18, norm_eval=False, init_cfg=dict(type="StrictPretrained", checkpoint="hf://timm/resnet18.tv_in1k")
        ),
        neck=dict(in_channels=[64, 128, 256, 512], out_channels=width, num_outs=3),
        bbox_head=dict(
            in_channels=width,
            feat_channels=width,
            stacked_convs=2,
            norm_cfg=dict(type="GN", num_groups=8),
            # An item that is between two levels' anchors gets half a score from each. With these, all up to
            # 150 px belong to P3.
            anchor_generator=dict(strides=[8, 16, 32], octave_base_scale=14),
        ),
        test_cfg=dict(nms=dict(class_agnostic=True)),
    ),
    counting_head=dict(
        type="DualPyramidCountingHead",
        in_channels=width,
        channels=(width,),
        levels=(0, 1, 2),
        fuse_at=0,
        smooth=True,
        loss_weight=5.0,
        count_weight=0.5,
    ),
)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.05, fused=True),
    constructor="GroupingConstructor",
    paramwise_cfg=dict(custom_keys={"detector.backbone": dict(lr_mult=0.25)}, norm_decay_mult=0, bias_decay_mult=0),
    clip_grad=dict(max_norm=10, foreach=True),
)
