"""What `fit` tells its user at the end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...gallery.confusions import confusions
from ...gallery.gallery import Crops, Gallery
from ...io.errors import listing


@dataclass(frozen=True)
class FitResult:
    """What was learnt, and whether it can be trusted.

    Attributes:
        stages: The loop's record of each stage.
        validation: Scores, if ``val`` was given.
        verdict: In a shopkeeper's words, with what to do about it.
        ready: False if the model failed its examination, and so flags every basket.
    """

    model: Path
    stages: dict[str, dict[str, Any]]
    never_seen: list[str]
    confused: list[dict[str, Any]]
    validation: dict[str, Any] | None = None
    verdict: str = ""
    ready: bool = True

    def lines(self) -> list[str]:
        """The summary that the command prints and the report opens with."""
        accepted = ", ".join(f"{record['accepted']} of {record['photos']}" for record in self.stages.values())
        lines = [self.verdict] if self.verdict else []
        if exam := list(self.stages.values())[-1].get("examination"):
            lines.append(
                "Second opinion: the till has a box for {found} of {sure} items that were found without it".format(
                    **exam
                )
            )
        lines.append(f"Photos accepted after each stage: {accepted}")
        if self.never_seen:
            lines.append(f"Never recognised in the checkout photos: {listing(self.never_seen, 20)}")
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
    matches = gallery.match(crops) if crops else None
    seen = set(matches.labels[matches.known(gallery.policy), 0].tolist()) if matches else set()
    pairs = [
        vars(pair) | {"first": names[pair.first], "second": names[pair.second]} for pair in confusions(gallery, matches)
    ]
    return [name for label, name in enumerate(names) if label not in seen], pairs
