"""What the flags of mmdet's own train and test scripts do to a config."""

from mmengine.config import Config, ConfigDict

from ..io.errors import InputError
from ..ops.precision import on_gpu

_USUAL_META = ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")


def use_amp(config: Config) -> None:
    """mmengine's float16 on a GPU. That refuses other devices, where a DPSNet has bfloat16 instead."""
    if on_gpu():
        config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    elif config.model.type == "DPSNet":
        config.model.bf16 = True
    else:
        raise InputError(f"--amp needs a GPU for a {config.model.type}; on a CPU, only a DPSNet takes it")


def scale_lr(config: Config) -> None:
    if "base_batch_size" not in config.get("auto_scale_lr", {}):
        raise InputError(f"{config.filename}: --auto-scale-lr needs auto_scale_lr=dict(base_batch_size=N)")
    config.auto_scale_lr.enable = True


def show_results(config: Config, folder: str | None, show: bool, wait_time: float) -> None:
    hook = config.setdefault("default_hooks", {}).get("visualization") or {"type": "PhotoVisualizationHook"}
    config.default_hooks.visualization = hook | {"draw": True, "test_out_dir": folder, "show": show}
    config.default_hooks.visualization.wait_time = wait_time
    config.setdefault("visualizer", {"type": "DetLocalVisualizer"})


def use_tta(config: Config) -> None:
    """The config's ``tta_model`` and ``tta_pipeline``, or else each photo and its mirror image."""
    dataset = config.test_dataloader.dataset
    while "dataset" in dataset:
        dataset = dataset.dataset
    *steps, pack = dataset.pipeline
    pack = pack | {"meta_keys": tuple({*pack.get("meta_keys", _USUAL_META), "flip", "flip_direction"})}
    # The merged result keeps the first view's true boxes, which a flip would have moved.
    flips = [{"type": "RandomFlip", "prob": 0.0}, {"type": "RandomFlip", "prob": 1.0}]
    dataset.pipeline = config.get("tta_pipeline") or [*steps, {"type": "TestTimeAug", "transforms": [flips, [pack]]}]
    config.model = ConfigDict(config.get("tta_model") or {"type": "BoxTTAModel"}, module=config.model)
