"""Labelled data sets. Label ``i`` is always ``metainfo['classes'][i]``, whatever the file's order."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.logging import print_log

from ..io.annotations import Annotations
from ..io.errors import InputError
from ..io.labels import read_labels


def in_root(data_root: str | None, path: str | Path) -> Path:
    if data_root and not Path(data_root).is_dir():
        raise InputError(f"{data_root}: no such data root; give yours with --data-root")
    return Path(data_root or "", path)


def seeded_split(count: int, split: Sequence[float], seed: int) -> list[int]:
    """The indices whose place in a seeded shuffle falls between the two fractions of ``split``."""
    first, last = (int(np.ceil(fraction * count)) for fraction in split)
    return sorted(np.random.default_rng(seed).permutation(count)[first:last].tolist())


@DATASETS.register_module()
class RPCDataset(BaseDetDataset):
    """RPC as it is published, or any labels that ``read_labels`` reads.

    Args:
        ann_file: The annotations. Of several, the first that exists.
        photos: Their folder, if it is not the one that the file's name gives.
        split: Keep the photos between these two fractions of a shuffle seeded by ``split_seed``.
        **kwargs: Those of mmdet's ``BaseDetDataset``. Training leaves out photos without boxes, which may be
            unlabelled, unless ``filter_cfg`` has ``filter_empty_gt=False``.
    """

    METAINFO = {"labels_follow_classes": True}  # noqa: RUF012

    def __init__(
        self,
        ann_file: str | Sequence[str],
        data_root: str | None = None,
        photos: str | None = None,
        split: Sequence[float] | None = None,
        split_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        # mmdet's inference APIs build a data set just for its metainfo, on machines that lack the data.
        choices = [Path(data_root or "", name) for name in ([ann_file] if isinstance(ann_file, str) else ann_file)]
        self._file = next((file for file in choices if file.exists()), choices[0])
        if self._file != choices[0]:
            print_log(f"{choices[0]} is absent, so {self._file} takes its place", "current")
        self._root, self._photos = data_root, photos or kwargs.pop("data_prefix", {}).get("img")
        self._split, self._split_seed = split, split_seed
        super().__init__(ann_file=str(self._file), **kwargs)

    def annotations(self) -> Annotations:
        folder = in_root(self._root, self._photos or "")
        labelled = read_labels(self._file, self._photos and folder, split="val" if self.test_mode else "train")
        if self._split:
            labelled = labelled.subset(seeded_split(len(labelled.photos), self._split, self._split_seed))
        keeps_empty = self.test_mode or (self.filter_cfg or {}).get("filter_empty_gt") is False
        return labelled.to_score() if keeps_empty else labelled.to_train_on()

    def load_data_list(self) -> list[dict[str, Any]]:
        labelled = self.annotations().readable()
        labelled.check_photos()
        classes = self._metainfo.setdefault("classes", tuple(labelled.names))
        groups = {product.name: product.group for product in labelled.products}
        if any(groups.values()):
            self._metainfo.setdefault("groups", tuple(groups.get(name) or name for name in classes))
        labels, boxes = labelled.labels_in(classes), labelled.boxes
        records = []
        for index, (photo, rows) in enumerate(zip(labelled.photos, labelled.rows, strict=True)):
            instances = [
                {
                    "bbox": boxes.xyxy[row].tolist(),
                    "bbox_label": int(labels[row]),
                    "ignore_flag": int(boxes.crowd[row]),
                }
                | ({"mask": labelled.masks[row]} if labelled.masks and labelled.masks[row] else {})
                for row in rows
            ]
            about = {"img_id": photo.id, "width": photo.width, "height": photo.height, "level": photo.level}
            records.append({"img_path": str(labelled.path(index)), "instances": instances, **about})
        return records


@DATASETS.register_module()
class SKU110KDataset(RPCDataset):
    """SKU-110K's original CSV files, with boxes clipped to their photos. The arguments are RPCDataset's.

    Start its pipelines with ``LoadPhoto``: several of the photos lack their last bytes, and mmcv's loader fails there.
    """
