"""From a photo to a basket: find, name, and say what a cashier should check."""

from dataclasses import replace

import numpy as np

from ..gallery.gallery import Crops, Gallery, log_sides, real_crops
from ..gallery.splits import split_item
from ..inference.crops import Encoder
from ..inference.detector import Detector
from ..inference.loading import open_detector, open_encoders
from ..inference.quality import brightness, sharpness
from ..io.files import PathLike
from ..io.model_folder import ModelCard, ModelFolder
from ..io.photos import size_of
from ..ops.boxes import areas, overlaps
from ..structures import ACCEPT, Detections
from .basket import Basket, Item, Reason

COUNT = Reason("count", "the number of items is uncertain: spread them out")
TWICE = Reason("duplicate", "one item may have been counted twice")
UNKNOWN = Reason("unknown", "an object is not in the catalogue")
CUT = Reason("cut", "an item is cut by the edge of the photo")
BLURRED = Reason("blurred", "the photo is too blurred")
DARK = Reason("dark", "the photo is too dark")
UNTRAINED = Reason("unfit", "the model found too few items to learn this counter: fit it for longer, or on more photos")

_DOUBTFUL = 0.35
_MOSTLY_VISIBLE = 0.75


def _mostly_visible(boxes: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """Whether each box holds most of its product, at an angle at which ``(N, A, 2)`` outlines would cover the box."""
    covers = (outlines >= 0.9 * (boxes[:, 2:] - boxes[:, :2])[:, None]).all(2)
    whole = np.where(covers, outlines.prod(2), outlines.prod(2).max(1, keepdims=True)).min(1)
    return areas(boxes) > _MOSTLY_VISIBLE * whole


def too_close(first: str, second: str) -> Reason:
    return Reason("ambiguous", f"cannot tell {first} from {second}")


class Reader:
    """Reads photos with one model. Without a gallery, the detector names the products itself.

    ``quick_encoder`` is the same encoder at a lower precision. Its word stands only where rounding cannot matter.
    """

    def __init__(
        self,
        detector: Detector,
        gallery: Gallery | None = None,
        encoder: Encoder | None = None,
        quick_encoder: Encoder | None = None,
    ) -> None:
        self.detector, self.gallery, self.encoder, self.quick_encoder = detector, gallery, encoder, quick_encoder

    @property
    def card(self) -> ModelCard:
        return self.detector.card

    def _named_by_detector(self, photo: np.ndarray, found: Detections, rows: np.ndarray) -> list[Item]:
        products, items = self.card.products, []
        for row, cut in zip(rows, np.isnan(log_sides(found.boxes[rows], size_of(photo))[:, 0]), strict=True):
            product, score = products[found.labels[row]], float(found.scores[row])
            others = [products[found.runner_up[row]].name] if found.runner_up[row] >= 0 else []
            doubt = too_close(product.name, others[0]) if found.runner_up_ratio[row] > 0.5 else CUT if cut else None
            items.append(Item(product, found.boxes[row], score, others, (doubt,) if doubt else ()))
        return items

    def _crops(self, gallery: Gallery, photo: np.ndarray, boxes: np.ndarray) -> Crops:
        crops = real_crops(photo, boxes, self.quick_encoder or self.encoder)
        if self.quick_encoder and (close := gallery.borderline(gallery.name(crops))).any():
            crops.features[close] = real_crops(photo, boxes[close], self.encoder).features
        return crops

    def _named_by_gallery(
        self, photo: np.ndarray, found: Detections, earlier: list[Item]
    ) -> tuple[list[Item], np.ndarray]:
        """The items, and which of them look like any product at all."""
        assert self.gallery is not None
        gallery, products = self.gallery, self.card.products
        crops = self._crops(gallery, photo, found.boxes)
        for item in earlier:
            # An item that has not moved is seen twice. Something else put in its place looks different.
            row = int((iou := overlaps(item.box[None], found.boxes)[0]).argmax())
            if iou[row] > 0.85 and item.features is not None and gallery.alike(item.features, crops.features[row]):
                crops.features[row] = (crops.features[row] + item.features) / 2
        matches = gallery.name(crops)
        known, clear = gallery.known(matches), gallery.clear(matches)
        outlines = np.exp(gallery.outlines[matches.exemplar]) * max(size_of(photo))
        cut = np.isnan(crops.sides[:, 0]) & ~_mostly_visible(found.boxes, outlines)
        sure = found.scores >= ACCEPT
        split = split_item(
            found.boxes, matches, lambda boxes: gallery.name(real_crops(photo, boxes, self.encoder)), sure
        )
        items = []
        for row, labels in enumerate(gallery.choices_in_basket(matches, sure)):
            name, *others = (products[label].name for label in labels if label >= 0)
            doubt = UNKNOWN if not known[row] else None if clear[row] else too_close(name, others[0])
            doubt = CUT if cut[row] else TWICE if row in split else doubt
            score = float(found.scores[row])
            items.append(
                Item(
                    products[labels[0]], found.boxes[row], score, others, (doubt,) if doubt else (), crops.features[row]
                )
            )
        return items, gallery.product_like(matches)

    def items(
        self, photo: np.ndarray, found: Detections, floor: float, earlier: list[Item] | None = None
    ) -> list[Item]:
        """Name the boxes that score at least ``floor``."""
        rows = np.flatnonzero(found.scores >= floor)
        if self.gallery is None or not len(rows):
            return self._named_by_detector(photo, found, rows)
        items, product_like = self._named_by_gallery(photo, found[rows], earlier or [])
        # A box that neither the gallery nor the density map believes in is not an item.
        sure = found.scores[rows] >= ACCEPT
        if found.count is not None and round(found.count) == (sure & product_like).sum():
            return [
                item if real else replace(item, score=item.score * ACCEPT / 1.01)
                for item, real in zip(items, product_like, strict=True)
            ]
        return items

    def photo_faults(self, photo: np.ndarray, empty: bool) -> list[Reason]:
        if brightness(photo) < 0.45 * (self.card.brightness or 70):
            return [DARK]
        # A bare counter has softer edges than print has, though not as soft as products blurred out of sight.
        least = 0.3 if empty else 0.6
        return [BLURRED] if self.card.sharpness and sharpness(photo) < least * self.card.sharpness else []

    def read(self, photo: np.ndarray, earlier: list[Item] | None = None, found: Detections | None = None) -> Basket:
        """Read a BGR photo.

        Args:
            earlier: The items of the last reading from the same camera.
            found: What the detector sees in the photo, if it has looked already.
        """
        found = found or self.detector(photo)
        items = [item for item in self.items(photo, found, ACCEPT, earlier) if item.score >= ACCEPT]
        if found.count is None:
            miscounted = bool(((found.scores >= _DOUBTFUL) & (found.scores < 1 - _DOUBTFUL)).any())
        else:
            miscounted = abs(found.count - len(items)) > 0.4
        reasons = [
            *self.photo_faults(photo, not items),
            *[COUNT] * miscounted,
            *(doubt for item in items for doubt in item.doubts),
        ]
        reasons += [UNTRAINED] if self.gallery and not self.gallery.calibrated else []
        return Basket(items, list(dict.fromkeys(filter(None, reasons))))


def open_model(path: PathLike, kind: str | None = None) -> Reader:
    """Load a model folder. ``kind`` refuses any other kind."""
    folder = ModelFolder(path)
    gallery = folder.record("gallery", Gallery) if folder.card.has_gallery else None
    return Reader(open_detector(path, kind), gallery, *open_encoders(folder))
