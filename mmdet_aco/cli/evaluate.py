"""`mmdet-aco evaluate`."""

import json
import math
from argparse import ArgumentParser

from . import options

SUMMARY = "score receipts against sales, or boxes against labels"
API = "mmdet_aco.till.evaluate:evaluate"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", help="what checkout --json printed, or scored boxes as detect writes them")
    parser.add_argument(
        "truth", metavar="GT", help="COCO, YOLO, labelme or SKU-110K labels, or for receipts, a sales log"
    )
    parser.add_argument("--prices", metavar="CSV", help="prices for what no receipt shows (default: the receipts' own)")
    parser.add_argument(
        "--threshold", type=options.FRACTION, help="the score from which the strict protocol counts a box"
    )
    parser.add_argument(
        "--protocol",
        choices=["strict", "rpctool"],
        help="how baskets are scored (default: strict, and a table of each if the file has levels)",
    )
    parser.add_argument("--map", dest="with_map", action="store_true", help="add average precision")
    parser.add_argument(
        "--max-dets",
        type=options.COUNT,
        metavar="N",
        help="detections a photo that average precision scores (default: 300). The default rises for denser photos",
    )
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object")


def run(
    results: str,
    truth: str,
    threshold: float | None = None,
    protocol: str | None = None,
    with_map: bool = False,
    max_dets: int | None = None,
    as_json: bool = False,
    prices: str | None = None,
) -> None:
    from ..io.errors import InputError
    from ..io.receipts import holds_receipts

    if holds_receipts(results):
        from ..till.scoring import receipt_table, score_receipts

        if threshold is not None or protocol or with_map or max_dets:
            raise InputError(f"{results}: holds receipts, and --threshold, --protocol and --map are for scored boxes")
        billed = score_receipts(results, truth, prices)
        print(json.dumps(billed) if as_json else receipt_table(billed))
        return

    from ..evaluation.baskets import DEFAULT_THRESHOLD
    from ..evaluation.detection import enough_dets
    from ..evaluation.evaluate import read_pair, score
    from ..evaluation.scoring import table

    threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    labelled, predicted = read_pair(results, truth)
    cap = max_dets or (enough_dets(labelled.boxes) if with_map else None)
    scores = score(labelled, predicted, protocol or "strict", threshold, cap)
    if as_json:
        rows = {level: {k: v if math.isfinite(v) else None for k, v in row.items()} for level, row in scores.items()}
        print(json.dumps(rows))
        return
    print(table(scores, protocol or "strict"))
    if protocol is None and len(scores) > 1:
        print("\n" + table(score(labelled, predicted, "rpctool", threshold, None), "rpctool"))
