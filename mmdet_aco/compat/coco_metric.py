"""mmdet's CocoMetric on this package's data sets.

It takes label ``i`` for the ``i``-th category of its file, whatever ``classes`` says, and reads the file without
regard to what CVAT means by it. Right boxes then score nothing. Other data sets are left as they are.
"""

from typing import Any

import numpy as np
import wrapt

from ..io.coco import as_drawn, clean_name
from ..io.errors import InputError, listing


def _by_name(compute: Any, metric: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    results = args[0] if args else kwargs["results"]
    # Without a file, the results carry the truth, and CocoMetric numbers it by ``classes`` itself.
    if not (metric.dataset_meta or {}).get("labels_follow_classes") or not results or "anns" in results[0][0]:
        return compute(results)
    content, classes = metric._coco_api.dataset, metric.dataset_meta["classes"]
    # Label Studio and Roboflow number annotations from 0, which to pycocotools means "unmatched".
    content["annotations"] = [row | {"id": id_} for id_, row in enumerate(as_drawn(content["annotations"]), 1)]
    metric._coco_api.createIndex()
    id_of = {clean_name(row["name"]): row["id"] for row in content["categories"]}
    if missing := [name for name in classes if name not in id_of]:
        raise InputError(f"CocoMetric's ann_file has no category for {listing(missing)}")
    # pycocotools sorts the ids, and the table by class assumes that they were sorted.
    ids, places = np.unique([id_of[name] for name in classes], return_inverse=True)
    metric.cat_ids = ids.tolist()
    return compute([(truth, found | {"labels": places[found["labels"]]}) for truth, found in results])


def match_categories_by_name() -> None:
    @wrapt.when_imported("mmdet.evaluation.metrics.coco_metric")
    def patch(module: Any) -> None:
        wrapt.wrap_function_wrapper(module, "CocoMetric.compute_metrics", _by_name)
