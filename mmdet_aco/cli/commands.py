"""What each command prints. Each imports its own part of the API, and returns an exit code if not 0."""

import json
import math
from typing import Any

from .errors import complain


def _finished(result: Any) -> None:
    from ..io.errors import printable

    print(*map(printable, result.lines()), sep="\n")
    print(f"Model: {result.model}\nReport: {result.model.with_name('report.html')}")


def demo(**arguments: Any) -> None:
    from ..till.demo import demo

    result, receipts = demo(**arguments)
    print(*receipts, "", sep="\n\n", end="")
    _finished(result)
    before, *_, after = (stage["cAcc"] for stage in result.stages.values())
    print(f"Drawn receipts: {arguments['out']}/receipts")
    print(f"cAcc before the rounds: {before:.1%}\ncAcc after the rounds:  {after:.1%}")


def fit(**arguments: Any) -> None:
    from ..till.fit.run import fit

    _finished(fit(**arguments))


def fit_shelves(**arguments: Any) -> None:
    from ..shelves.fit import fit_shelves

    _finished(fit_shelves(**arguments))


def enroll(**arguments: Any) -> None:
    from ..gallery.enroll import enroll

    print(f"{arguments['out']}: {len(enroll(**arguments))} products")


def cutout(**arguments: Any) -> None:
    from ..synthesis.cutout_folder import DOUBTFUL, cutout

    confidence, out = cutout(**arguments).confidence, arguments["out"]
    print(f"{out}/cutouts.json: {len(confidence)} cut-outs")
    print(f"{out}/contact_sheet.jpg: {sum(value < DOUBTFUL for value in confidence)} are doubtful, and come first")


def synthesize(**arguments: Any) -> None:
    from ..synthesis.synthesize import synthesize

    print(synthesize(**arguments))


def render(**arguments: Any) -> None:
    from ..synthesis.synthesize import render

    print(render(**arguments))


def frames(**arguments: Any) -> None:
    from ..inference.frames import frames

    print(f"{arguments['out']}: {frames(**arguments)} frames")


def detect(**arguments: Any) -> int:
    from ..till.detect import detect

    return complain(detect(**arguments))


def export(**arguments: Any) -> None:
    from ..inference.export import export

    print(export(**arguments))


def doctor() -> int:
    from ..compat.doctor import diagnose

    findings = diagnose()
    for finding in findings:
        print(f"FAULT {finding.text}\n      fix: {finding.fix}" if finding.fix else f"ok    {finding.text}")
    return int(any(finding.fix for finding in findings))


def checkout(**arguments: Any) -> int:
    from .photo_commands import checkout

    return checkout(**arguments)


def audit(**arguments: Any) -> int:
    from .photo_commands import audit

    return audit(**arguments)


def evaluate(
    results: str,
    truth: str,
    threshold: float,
    protocol: str | None = None,
    with_map: bool = False,
    max_dets: int | None = None,
    as_json: bool = False,
) -> None:
    from ..evaluation.detection import MAX_DETS
    from ..evaluation.evaluate import read_pair, score
    from ..evaluation.scoring import table

    labelled, predicted = read_pair(results, truth)
    scores = score(labelled, predicted, protocol or "strict", threshold, max_dets or (MAX_DETS if with_map else None))
    if as_json:
        rows = {level: {k: v if math.isfinite(v) else None for k, v in row.items()} for level, row in scores.items()}
        print(json.dumps(rows))
        return
    print(table(scores, protocol or "strict"))
    if protocol is None and len(scores) > 1:
        print("\n" + table(score(labelled, predicted, "rpctool", threshold, None), "rpctool"))
