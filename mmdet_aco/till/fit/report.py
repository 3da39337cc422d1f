"""What `fit`'s report shows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...io.photos import evenly, read_photo
from ...io.pseudo_labels import PseudoLabel
from ...io.report import Section, items_only, round_sections, write_report
from ...synthesis.cutout import CutOuts
from ...synthesis.cutout_folder import contact_sheet
from ...synthesis.generator import SceneGenerator
from .result import FitResult


def checkout_report(
    path: Path, result: FitResult, cut: CutOuts, generator: SceneGenerator, labels: Sequence[PseudoLabel]
) -> None:
    def listed(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{count} x {name}" for name, count in counts.items()) or "nothing"

    scenes = []
    for number, label in enumerate(evenly(labels, 3)):
        scene = generator[number]
        scenes.append((items_only(scene.image, scene.boxes), "Synthetic"))
        scenes.append((items_only(read_photo(label.path, label.size), label.boxes), "Real"))
    worst = [
        (
            items_only(read_photo(row["photo"], tuple(row["size"])), np.reshape(row["boxes"], (-1, 4))),
            f"{Path(row['photo']).name}: missed {listed(row['missed'])}; added {listed(row['extra'])}",
        )
        for row in (result.validation or {}).get("worst", ())
    ]
    sections = [
        Section("Summary", result.lines()),
        Section("Cut-outs, the most doubtful first", pictures=[(contact_sheet(cut, 32), "")], wide=True),
        Section("Scenes beside real photos", pictures=scenes),
        *round_sections(result.stages, labels),
        Section("The worst baskets", pictures=worst),
    ]
    write_report(path, "Checkout model", sections)
