custom_imports = dict(imports=["mmdet_aco"])
default_scope = "mmdet"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type="StageCheckpointHook", by_epoch=False, interval=5000, max_keep_ckpts=2, save_last=False),
    divergence=dict(type="DivergenceHook"),
)
log_processor = dict(type="LogProcessor", window_size=50, by_epoch=False)
env_cfg = dict(mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0), dist_cfg=dict(backend="nccl"))
visualizer = dict(type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
randomness = dict(seed=0)

# IterativePseudoLabelLoop sets the rate of each stage.
param_scheduler = None
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
