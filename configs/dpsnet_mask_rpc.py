_base_ = "_base_/dpsnet_rpc.py"

model = dict(
    detector=dict(
        cfg_path="mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py",
        rpn_head=dict(type="SampledRPNHead"),
        roi_head=dict(
            type="PartialMaskRoIHead",
            bbox_roi_extractor=dict(type="CellwiseRoIExtractor"),
            mask_roi_extractor=dict(type="CellwiseRoIExtractor"),
        ),
        # mmdet pads masks for all of a batch or for none, and pseudo-labels have no masks.
        data_preprocessor=dict(pad_mask=False),
    )
)
train_dataloader = dict(dataset=dict(with_masks=True))
