"""What `fit`'s report shows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...io.photos import evenly, read_photo
from ...io.pseudo_labels import PseudoLabel
from ...io.report import Section, round_sections, write_report
from ...synthesis.cutout import CutOuts
from ...synthesis.cutout_folder import contact_sheet
from ...synthesis.generator import SceneGenerator
from .result import FitResult


def checkout_report(
    path: Path, result: FitResult, cut: CutOuts, generator: SceneGenerator, labels: Sequence[PseudoLabel]
) -> None:
    def listed(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{count} x {name}" for name, count in counts.items()) or "nothing"

    real = evenly(labels, 3)
    pairs = [((generator[k].image, "Synthetic"), (read_photo(label.path), "Real")) for k, label in enumerate(real)]
    worst = [
        (
            read_photo(row["photo"]),
            f"{Path(row['photo']).name}: missed {listed(row['missed'])}; added {listed(row['extra'])}",
        )
        for row in (result.validation or {}).get("worst", ())
    ]
    sections = [
        Section("Summary", result.lines()),
        Section("Cut-outs, the most doubtful first", pictures=[(contact_sheet(cut, 32), "")], wide=True),
        Section("Scenes beside real photos", pictures=[picture for pair in pairs for picture in pair]),
        *round_sections(result.stages, labels),
        Section("The worst baskets", pictures=worst),
    ]
    write_report(path, "Checkout model", sections)
