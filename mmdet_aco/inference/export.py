"""`export`: a checkpoint to a model folder, and a model folder to ONNX or to plain mmdet."""

import pickle
import warnings
from dataclasses import replace
from pathlib import Path
from pprint import pformat

import torch
from mmengine.registry import DefaultScope

from ..compat.nms_types import unsplit
from ..engine.preflight import dicts_in
from ..io.errors import InputError
from ..io.files import PathLike, atomic, refuse_overwrite
from ..io.model_folder import ModelFolder, write_card
from ..models.detector_config import inert
from ..models.dpsnet import DPSNet
from ..structures import Product
from .crops import stored_side
from .detector import MIN_SCORE, NMS_IOU
from .encoders import encoder_graph
from .loading import write_detector
from .torch_backend import GflGraph, has_graph, load_detector

_STOCK_TYPES = {
    "BatchedGFLHead": "GFLHead",
    "SampledRPNHead": "RPNHead",
    "CellwiseRoIExtractor": "SingleRoIExtractor",
    "PartialMaskRoIHead": "StandardRoIHead",
    "nms_inter": "nms",
}
_UNCAPPED = 3000


def _from_checkpoint(file: Path, out: Path) -> None:
    try:
        checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        meta = checkpoint["meta"]
        run, names = meta["model_config"], meta["dataset_meta"]["classes"]
    except (pickle.UnpicklingError, RuntimeError, KeyError, TypeError, EOFError, IndexError):
        raise InputError(f"{file}: not a checkpoint of a DPSNet from `mim train mmdet_aco`") from None
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = DPSNet(*(inert(run[part], file) for part in ("detector", "counting_head")))
    model.load_state_dict(checkpoint["state_dict"])
    ids = meta["dataset_meta"].get("category_ids") or range(1, len(names) + 1)
    kind = "shelves" if len(names) == 1 and model.counting_head is None else "checkout"
    # The instance stage trains the pyramid on without the head, whose count then says nothing about a basket.
    stages = checkpoint.get("message_hub", {}).get("runtime_info", {}).get("stages") or ()
    if not run.get("counting", True) or "instance" in stages:
        model.counting_head = model.counting_head_config = None
    products = [Product(id_, name) for id_, name in zip(ids, names, strict=True)]
    # The paper's detectors are used at one size, and are only tiled where products are tiny at that size.
    item_range = [24.0, 400.0] if kind == "shelves" else None
    write_detector(out, model, kind=kind, products=products, long_side=run["long_side"], item_range=item_range)


def _to_onnx(folder: ModelFolder, out: Path) -> None:
    import onnx  # noqa: F401  torch misses it only after tracing, and raises an error of its own.

    model = load_detector(folder)
    if not has_graph(model):
        raise InputError(f"{folder.path}: only GFL models, such as those of fit and fit-shelves, export to ONNX")
    graphs: dict[str, tuple[torch.nn.Module, str, tuple[int, ...], dict[int, str]]] = {
        "detector": (GflGraph(model), "images", (2, 256, 320, 3), {0: "images", 1: "height", 2: "width"})
    }
    if encoder := folder.card.encoder:
        side = stored_side(encoder)
        graphs["encoder"] = encoder_graph(encoder, folder.arrays("encoder")), "crops", (2, side, side, 3), {0: "crops"}
    out.mkdir()
    for name, (graph, feed, shape, axes) in graphs.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            example, file = (torch.zeros(shape, dtype=torch.uint8),), str(out / f"{name}.onnx")
            torch.onnx.export(
                graph.eval(),
                example,
                file,
                input_names=[feed],
                dynamic_axes={feed: axes},
                opset_version=17,
                dynamo=False,
            )
    folder.copy_parts(out, without=graphs)
    write_card(out, replace(folder.card, runtime="onnx"))


def _to_mmdet(folder: ModelFolder, out: Path) -> None:
    card, model = folder.card, load_detector(folder)
    detector = model.detector_config
    for part in dicts_in(detector):
        if part.get("type") in _STOCK_TYPES:
            part["type"] = _STOCK_TYPES[part["type"]]
    if has_graph(model):
        nms = {"type": "nms", "iou_threshold": NMS_IOU, "class_agnostic": True}
        detector["test_cfg"] |= {
            "nms": nms,
            "score_thr": MIN_SCORE,
            "nms_pre": 10 * _UNCAPPED,
            "max_per_img": _UNCAPPED,
        }
    resize = {"type": "Resize", "scale": (card.long_side, card.long_side), "keep_ratio": True, "interpolation": "area"}
    dataset = {"type": "CocoDataset", "pipeline": [{"type": "LoadImageFromFile"}, resize, {"type": "PackDetInputs"}]}
    settings = {"model": unsplit(detector), "test_dataloader": {"dataset": dataset}, "score_threshold": card.threshold}
    settings |= {"default_scope": "mmdet", "visualizer": {"type": "DetLocalVisualizer"}}
    # Names travel in the checkpoint, where they stay text. A config is code.
    names = ["item"] if card.has_gallery else [product.name for product in card.products]
    out.mkdir()
    (out / "config.py").write_text(
        "".join(f"{key} = {pformat(value, sort_dicts=False)}\n" for key, value in settings.items()), encoding="utf-8"
    )
    meta = {"dataset_meta": {"classes": names, "palette": "random"}}
    torch.save({"meta": meta, "state_dict": model.detector.state_dict()}, out / "checkpoint.pth")


def export(source: PathLike, out: PathLike, to: str | None = None) -> Path:
    """Write the folder ``out``.

    Args:
        to: ``model`` from a checkpoint. ``onnx``, the default, or ``mmdet`` from a model folder.
    """
    refuse_overwrite(out)
    if not Path(source).exists():
        raise InputError(f"{source}: no such checkpoint or model")
    is_checkpoint = Path(source).is_file()
    if to is not None and is_checkpoint != (to == "model"):
        raise InputError(f"{source}: a checkpoint exports to a model folder, and a model folder to onnx or mmdet")
    with atomic(out) as scratch:
        if is_checkpoint:
            _from_checkpoint(Path(source), scratch)
        elif (folder := ModelFolder(source)).card.runtime == "onnx":
            raise InputError(f"{source}: is an ONNX export already; export from the model that it came from")
        else:
            (_to_mmdet if to == "mmdet" else _to_onnx)(folder, scratch)
    return Path(out)
