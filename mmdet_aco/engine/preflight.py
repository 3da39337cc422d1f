"""What a run needs from outside, checked before its config is printed and before any long work."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.runner.checkpoint import CheckpointLoader
from torch import nn

from ..io.errors import InputError

_IN_DATA_ROOT = ("exemplars", "ann_file", "unlabelled", "photos")


def dicts_in(node: Any) -> Iterator[dict[str, Any]]:
    """Every dictionary of a config, at any depth."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list | tuple) else ():
        yield from dicts_in(child)


def _needs(dataset: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """What a data set reads from its root. Any one name of a tuple will do."""
    for key in _IN_DATA_ROOT:
        if (value := dataset.get(key)) and (isinstance(value, str) or key == "ann_file"):
            yield (str(value),) if isinstance(value, str | Path) else tuple(value)
    if prefix := (dataset.get("data_prefix") or {}).get("img"):
        yield (prefix,)


def check_data(parts: Sequence[Any]) -> None:
    """Refuse a data root that is missing, or that lacks what these parts of a config read from it."""
    needs: dict[str, dict[tuple[str, ...], None]] = {}
    for dataset in dicts_in(parts):
        root = str(dataset.get("data_root") or "")
        # mmengine can also read from object stores.
        if root and "://" not in root and not dataset.get("backend_args"):
            needs.setdefault(root, {}).update(dict.fromkeys(_needs(dataset)))
    for root, wanted in needs.items():
        contents = ", ".join(" or ".join(names) for names in wanted) + ", and the photos that the labels name"
        if not Path(root).is_dir():
            raise InputError(f"{root}: no such data root; give yours with --data-root. It must hold {contents}")
        for names in wanted:
            if not any(Path(root, name).exists() for name in names):
                raise InputError(f"{Path(root, names[0])}: no such folder or file. The data root must hold {contents}")


def fetch_weights(model: nn.Module, load_from: str | None) -> None:
    """Download the weights that training will start from. mmengine would, but after the scenes are prepared."""
    inits = dicts_in([getattr(module, "init_cfg", None) for module in model.modules()])
    for name in map(str, dict.fromkeys(filter(None, [*(init.get("checkpoint") for init in inits), load_from]))):
        if "://" not in name:
            if not Path(name).expanduser().is_file():
                raise InputError(f"{name}: no such checkpoint")
            continue
        try:
            CheckpointLoader.load_checkpoint(name, "cpu")
        except OSError as error:
            raise InputError(f"{name}: could not be downloaded ({error}); give a local copy in its place") from None
