from collections import Counter
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.photos import read_photo, resize, write_photo
from mmdet_aco.io.sales import read_sales
from mmdet_aco.io.spreadsheet import write_rows
from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.fit.sales_plan import plan_sales
from mmdet_aco.till.sales.sightings import find_sightings

SMALL = 96, 72
OPENING = datetime(2027, 1, 4, 9)


@pytest.fixture(scope="module")
def morning(tmp_path_factory):
    """The empty counter, each basket's photo and second, and a log whose clock is hours ahead."""
    toy, rng, photos, rows = ToyShop(0), np.random.default_rng(0), [], []
    seconds = (8 + rng.integers(8, size=32)).cumsum().tolist()
    for second in seconds:
        basket = toy.basket(int(rng.integers(1, 8)))
        photos.append(resize(toy.photo(basket), SMALL))
        paid = OPENING + timedelta(hours=3, seconds=second + int(rng.integers(2)))
        rows += [(f"{paid}", *line) for line in Counter(toy.products[item.label].name for item in basket).items()]
    write_rows(file := tmp_path_factory.mktemp("morning") / "sales.csv", ["time", "product", "qty"], rows)
    return resize(toy.photo([]), SMALL), photos, seconds, read_sales(file)


@pytest.mark.parametrize("stamp", ["name", "exif"])
def test_photos_are_tied_by_their_times(morning, tmp_path, stamp):
    _, photos, seconds, log = morning
    paths = []
    for number, (photo, second) in enumerate(zip(photos, seconds, strict=True)):
        taken, exif = OPENING + timedelta(seconds=second), Image.Exif()
        if stamp == "name":
            write_photo(path := tmp_path / f"IMG_{taken:%Y%m%d_%H%M%S}.jpg", photo)
        else:
            exif[ExifTags.Base.DateTime] = f"{taken:%Y:%m:%d %H:%M:%S}"
            Image.fromarray(photo[..., ::-1]).save(path := tmp_path / f"{number}.jpg", exif=exif)
        paths.append(path)
    assert {sale: one.file for sale, one in find_sightings(log, paths, []).items()} == dict(enumerate(paths))
    with pytest.raises(InputError, match="no offset between the clocks"):
        find_sightings(log, paths[:2], [])


def test_each_sale_gets_a_frame_of_its_own_basket(morning, tmp_path):
    empty, photos, seconds, log = morning
    video = cv2.VideoWriter(str(tmp_path / "till.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 2, SMALL)
    for time in np.arange(0, seconds[-1] + 5, 0.5):
        shown = [photo for photo, second in zip(photos, seconds, strict=True) if second - 5 < time <= second]
        video.write(shown[0] if shown else empty)
    video.release()
    plan = plan_sales(log, [], [tmp_path / "till.avi"], tmp_path / "cache", 0.01, None)
    assert len(plan.learnt) + len(plan.held_out) >= 30 and plan.held_out
    for path, sale in (plan.learnt | plan.held_out).items():
        nearest = np.argmin([cv2.norm(read_photo(path), photo) for photo in photos])
        assert log.sales[nearest] is sale
