"""How a model does on labelled photos."""

from collections import Counter
from typing import Any

import numpy as np

from ..inference.batches import detect_photos
from ..io.annotations import Annotations
from ..io.errors import or_raise
from .reader import Reader

_WORST = 8


def validate_checkout(reader: Reader, truth: Annotations) -> dict[str, Any]:
    """Score receipts as a shop would: baskets exactly right, and how far the review flag can be trusted."""
    rows, paths = [], [truth.path(index) for index in range(len(truth.photos))]
    for index, seen in enumerate(map(or_raise, detect_photos(reader.detector, paths))):
        basket = reader.read(seen.photo, seen.detections)
        true = Counter(truth.products[label].name for label in truth.boxes.label[truth.rows[index]])
        read = Counter(item.product.name for item in basket.items)
        rows.append((true, read, not basket.reasons))
    errors = np.array([(true - read).total() + (read - true).total() for true, read, _ in rows])
    right, passed = errors == 0, np.array([row[2] for row in rows])
    worst = [
        {
            "photo": str(truth.path(i)),
            "size": truth.photos[i].size,
            "boxes": truth.boxes.xyxy[truth.rows[i]].tolist(),
            "missed": dict(rows[i][0] - rows[i][1]),
            "extra": dict(rows[i][1] - rows[i][0]),
        }
        for i in np.argsort(-errors, kind="stable")[:_WORST]
        if errors[i]
    ]
    return {
        "baskets": len(rows),
        "right": int(right.sum()),
        "count_right": sum(true.total() == read.total() for true, read, _ in rows),
        "item_f1": 1 - int(errors.sum()) / max(1, sum(true.total() + read.total() for true, read, _ in rows)),
        "passed": int(passed.sum()),
        "passed_right": int((passed & right).sum()),
        "worst": worst,
    }
