"""What `fit` tells its user at the end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...gallery.confusions import confusions
from ...gallery.gallery import Crops, Gallery
from ...io.errors import listing


@dataclass(frozen=True)
class FitResult:
    """``stages`` is the loop's record of each stage, and ``validation`` is there if ``val`` was given."""

    model: Path
    stages: dict[str, dict[str, Any]]
    never_seen: list[str]
    confused: list[dict[str, Any]]
    validation: dict[str, Any] | None = None

    def lines(self) -> list[str]:
        """The summary that the command prints and the report opens with."""
        accepted = ", ".join(f"{record['accepted']} of {record['photos']}" for record in self.stages.values())
        lines = [f"Photos accepted after each stage: {accepted}"]
        lines += [f"Never recognised in the checkout photos: {listing(self.never_seen, 20)}"] * bool(self.never_seen)
        lines += [f"Confused: {pair['first']} and {pair['second']}; {pair['advice']}" for pair in self.confused[:20]]
        if checked := self.validation:
            by_stage = (
                f"{name.replace('_0', ' ')} {row['cAcc']:.0%}" for name, row in self.stages.items() if "cAcc" in row
            )
            lines += [
                f"Validation cAcc after each stage: {', '.join(by_stage)}",
                "Validation: {right} of {baskets} baskets exactly right, and {count_right} with the right number of "
                "items; F1 over items {item_f1:.3f}".format(**checked),
                "Validation: {passed} baskets pass without review, and {passed_right} of those are right".format(
                    **checked
                ),
            ]
        return lines


def review_gallery(gallery: Gallery, crops: Crops | None, names: list[str]) -> tuple[list[str], list[dict[str, Any]]]:
    """The products that no real crop was named as, and the pairs that are confused."""
    matches = gallery.name(crops) if crops else None
    seen = set(matches.labels[gallery.known(matches), 0].tolist()) if matches else set()
    pairs = [
        vars(pair) | {"first": names[pair.first], "second": names[pair.second]} for pair in confusions(gallery, matches)
    ]
    return [name for label, name in enumerate(names) if label not in seen], pairs
