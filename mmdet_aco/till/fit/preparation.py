"""From `fit`'s inputs to its groundwork, and the cut-outs for its scenes."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ...gallery.calibration import fit_gallery
from ...gallery.pictures import pictures_of, read_pictures, write_pictures
from ...gallery.products import changes
from ...gallery.views import Views
from ...inference.crops import Encoder
from ...io.errors import InputError
from ...io.files import fingerprint
from ...synthesis.cutout import CutOuts, cut_out
from ..sales.choice import Counts
from ..sales.discovery import Discovered, cut_outs, discover
from .groundwork import Groundwork, quick_encoder
from .inputs import FitInputs
from .plan import Effort
from .second_opinion import SecondOpinion, region_crops, second_opinion
from .survey import Survey, survey
from .views import catalogue_views, measure_camera, with_corrections, with_earlier_views

# With no catalogue, the survey must find the products themselves, and looks at this many times as many photos.
_DISCOVERY_FACTOR = 4

log = logging.getLogger(__name__)


def _discovered(shop: Survey, sales: Mapping[str, Counts], encoder: Encoder | None) -> list[Discovered]:
    regions = {path: things for path, things in shop.regions.items() if things.masks and sales[str(path)]}
    described = tqdm(regions.items(), "Finding products", unit="photo", delay=2, mininterval=1)
    features = [region_crops(path, things, encoder).features for path, things in described]
    return discover(regions, np.concatenate(features), [sales[str(path)] for path in regions]) if features else []


def _trusted_boxes(given: FitInputs) -> dict[str, list[list[float]]]:
    if not (labelled := given.labelled):
        return {}
    return {
        str(labelled.path(index).resolve()): (labelled.boxes.xyxy[rows] / max(photo.size)).tolist()
        for index, (photo, rows) in enumerate(zip(labelled.photos, labelled.rows, strict=True))
    }


def _first_views(given: FitInputs, guide: Views, encoder: Encoder | None) -> Views:
    """What the gallery has before any sale is matched."""
    names = [product.name for product in given.products]
    views = guide if given.catalogue else guide.rows(np.zeros(len(guide.label), bool))
    if given.start:
        sold = {name for sale in given.sales.sales for name in sale.counts} if given.sales else set()
        views = with_earlier_views(views, names, given.start, sold)
    views = with_corrections(views, names, given.labelled, encoder)
    if given.start:
        shown = given.products[: views.label.max(initial=-1) + 1]
        for line in changes(given.start.card.products, given.start.record("views", Views), shown, views):
            log.info("%s", line)
    return views


def prepare(
    given: FitInputs,
    photos: list[Path],
    sales: dict[str, dict[str, int]],
    cache: Path,
    effort: Effort,
    segmenter: str | None,
    encoder_shape: dict[str, Any] | None,
) -> tuple[CutOuts, Groundwork]:
    """``sales`` are by photo, and start with those that teach most. The encoder's weights are in place already."""
    folder, sides = cache / "groundwork", None
    encoder = quick_encoder(folder, encoder_shape)
    if given.catalogue:
        cut, shop = cut_out(given.catalogue, cache, segmenter), survey(photos, effort.surveyed, segmenter, cache)
    else:
        assert given.sales is not None
        surveyed = list(map(Path, sales))[: _DISCOVERY_FACTOR * effort.surveyed]
        shop = survey(surveyed, len(surveyed), segmenter, cache)
        if not (items := _discovered(shop, sales, encoder)):
            raise InputError(
                f"{given.sales.path}: nothing in the photos comes and goes with its products; give --exemplars"
            )
        cut = cut_outs(items, shop.regions, cache / f"discovered-{fingerprint([(one.path, one.row) for one in items])}")
        sides = [float(item.side) for item in items]
    camera = measure_camera(cut.catalogue, shop, cache)
    guide = catalogue_views(cut.catalogue, encoder, camera, cache, effort.views)
    opinion = (
        SecondOpinion([], float(np.median(sides)), 0) if sides else second_opinion(shop, fit_gallery(guide), encoder)
    )
    if sales:
        crowd = round(np.quantile([sum(sale.values()) for sale in sales.values()], 0.95))
        opinion = SecondOpinion(opinion.photos, opinion.item, crowd)
    views = _first_views(given, guide, encoder)
    groundwork = Groundwork(
        folder,
        given.products,
        views,
        views if given.catalogue else guide,
        camera,
        opinion,
        list(shop.size),
        encoder_shape,
        [str(path.resolve()) for path in given.backgrounds],
        _trusted_boxes(given),
        sales,
        sides,
    )
    groundwork.write()
    earlier_pictures = read_pictures(given.start) if given.start else {}
    write_pictures(folder, groundwork.products, pictures_of(cut.catalogue), earlier_pictures)
    return cut, groundwork
