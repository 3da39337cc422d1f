"""What a round accepted, and how good it was."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..io.pseudo_labels import PseudoLabel
from ..ops.boxes import match

Truth = Mapping[Path, tuple[np.ndarray, np.ndarray]]


def true_labels(dataset: Any) -> Truth:
    """Each photo's true boxes and labels in an mmdet data set, by resolved path."""
    truth = {}
    for record in map(dataset.get_data_info, range(len(dataset))):
        items = [item for item in record["instances"] if not item["ignore_flag"]]
        boxes = np.array([item["bbox"] for item in items], float).reshape(-1, 4)
        truth[Path(record["img_path"]).resolve()] = (
            boxes,
            np.array([item["bbox_label"] for item in items], np.int64),
        )
    return truth


def summarise(labels: Iterable[PseudoLabel], truth: Truth, category_of_label: np.ndarray) -> dict[str, Any]:
    """Count what was accepted.

    ``count_gap`` is the density map's mean absolute error against the confident boxes. Over the photos
    in ``truth``, ``count_mae`` is Eq. 7, and ``label_accuracy`` is the share of accepted items that lie on
    a true box of the same product.
    """
    sums: dict[str, list[float]] = {name: [0, 0] for name in ("count_gap", "count_mae", "label_accuracy")}
    verdicts: Counter[str] = Counter()
    items = 0

    def add(name: str, total: float, cases: int = 1) -> None:
        sums[name] = [sums[name][0] + float(total), sums[name][1] + cases]

    def count_error(label: PseudoLabel, products: np.ndarray) -> float:
        return np.abs(np.bincount(category_of_label[products], minlength=len(label.counts)) - label.counts).sum()

    for label in labels:
        verdicts[label.rejected] += 1
        items += 0 if label.rejected else len(label.labels)
        if len(label.counts):
            add("count_gap", count_error(label, label.labels))
        if label.path in truth:
            boxes, products = truth[label.path]
            if len(label.counts):
                add("count_mae", count_error(label, products))
            if not label.rejected:
                named = np.append(products, -1)[match(label.boxes, boxes)]
                add("label_accuracy", (named == label.labels).sum(), len(named))
    report = {
        "photos": verdicts.total(),
        "accepted": verdicts.pop("", 0),
        "items": items,
        "rejected": dict(verdicts),
    }
    return report | {name: total / cases for name, (total, cases) in sums.items() if cases}


def describe(report: Mapping[str, Any]) -> str:
    parts = [f"accepted {report['accepted']} of {report['photos']} photos and {report['items']} items"]
    parts += [f"threshold {report['threshold']:.2f}"]
    captions = {
        "count_gap": "count MAE against the boxes",
        "count_mae": "count MAE",
        "label_accuracy": "label accuracy",
    }
    parts += [f"{caption} {report[key]:.3f}" for key, caption in captions.items() if key in report]
    parts += [f"{count} rejected: {reason}" for reason, count in report["rejected"].items()]
    return "; ".join(parts) + ("" if report["accepted"] else "; training goes on with the source set alone")
