"""What `fit` tells its user at the end."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...gallery.confusions import confusions
from ...gallery.gallery import Crops, Gallery
from ...io.annotations import Annotations
from ...io.errors import listing
from ...io.model_folder import ModelFolder
from ..reader import open_model
from ..validation import validate_checkout
from .examination import Examination
from .sales_result import HOPELESS, SET_ASIDE, SalesResult


@dataclass(frozen=True)
class FitResult:
    """What was learnt, and whether it can be trusted.

    Attributes:
        stages: The loop's record of each stage.
        validation: Scores, if ``val`` was given.
        verdict: In a shopkeeper's words, with what to do about it.
        ready: False if the model failed its examination, and so flags every basket.
        sales: The measured error, and what was set aside, if there was a log.
    """

    model: Path
    stages: dict[str, dict[str, Any]]
    never_seen: list[str]
    confused: list[dict[str, Any]]
    validation: dict[str, Any] | None = None
    verdict: str = ""
    ready: bool = True
    sales: SalesResult | None = None

    def to_json(self) -> dict[str, Any]:
        """``summary.json``, which opens with the verdict."""
        return {"verdict": self.verdict, "ready": self.ready} | asdict(self) | {"model": "model"}

    def lines(self) -> list[str]:
        """The summary that the command prints and the report opens with."""
        accepted = ", ".join(f"{record['accepted']} of {record['photos']}" for record in self.stages.values())
        lines = [self.verdict] if self.verdict else []
        if self.sales:
            lines += self.sales.lines()
        elif exam := list(self.stages.values())[-1].get("examination"):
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


def _review_gallery(gallery: Gallery, crops: Crops | None, names: list[str]) -> tuple[list[str], list[dict[str, Any]]]:
    """The products that no real crop was named as, and the pairs that are confused."""
    matches = gallery.match(crops) if crops else None
    seen = set(matches.labels[matches.known(gallery.policy), 0].tolist()) if matches else set()
    pairs = [
        vars(pair) | {"first": names[pair.first], "second": names[pair.second]} for pair in confusions(gallery, matches)
    ]
    return [name for label, name in enumerate(names) if label not in seen], pairs


def summarise(
    model: Path,
    published: Path,
    stages: dict[str, dict[str, Any]],
    examination: Examination,
    sales: SalesResult | None,
    val: Annotations | None,
) -> FitResult:
    """``published`` is where the model is about to be moved."""
    folder, reader = ModelFolder(model), open_model(model)
    assert reader.gallery is not None
    crops = folder.record("crops", Crops) if folder.has("crops") else None
    never_seen, confused = _review_gallery(reader.gallery, crops, [product.name for product in reader.card.products])
    verdict = examination.verdict()
    if sales and not examination.cause and sales.promise.hopeless:
        verdict = f"NOT READY: {HOPELESS}, so every basket will need review. Check those in {SET_ASIDE}."
    elif sales and not examination.cause and sales.promise.broken:
        verdict = f"NEEDS A CASHIER: some bills that pass review differ from their sales. Check those in {SET_ASIDE}."
    checked = validate_checkout(reader, val) if val else None
    return FitResult(published, stages, never_seen, confused, checked, verdict, not reader.policy.failure, sales)
