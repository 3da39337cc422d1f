_base_ = "_base_/dpsnet_rpc.py"

model = dict(
    detector=dict(
        cfg_path="mmdet::libra_rcnn/libra-faster-rcnn_r50_fpn_1x_coco.py",
        rpn_head=dict(type="SampledRPNHead"),
        roi_head=dict(bbox_roi_extractor=dict(type="CellwiseRoIExtractor")),
    )
)
