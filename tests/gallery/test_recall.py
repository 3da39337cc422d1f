"""Recall on the toy shop's true boxes. A shrunken photo stands for the detector's features."""

import numpy as np
import pytest

from mmdet_aco.gallery.gallery import real_crops
from mmdet_aco.gallery.recall import fit_recall, keys_of
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.photos import read_photo, resize, scaled, size_of

COLA_SMALL, COLA_LARGE = 2, 3


def patches_of(photo):
    return resize(photo, scaled(size_of(photo), 1 / 8)) / np.float32(255)


@pytest.fixture(scope="module")
def items(shop):
    """Keys, features and labels, with the two sizes of one design as one product."""
    truth, keys, features = read_coco(shop / "val.json"), [], []
    for index, rows in enumerate(truth.rows):
        photo, boxes = read_photo(truth.path(index)), truth.boxes.xyxy[rows]
        keys.append(keys_of(photo, patches_of(photo), boxes))
        features.append(real_crops(photo, boxes, None).features)
    labels = np.concatenate([truth.boxes.label[rows] for rows in truth.rows])
    return np.concatenate(keys), np.concatenate(features), np.where(labels == COLA_LARGE, COLA_SMALL, labels)


def test_most_new_items_recall_their_own_product_and_none_another(items):
    keys, _, labels = items
    half, products = len(keys) // 2, np.eye(labels.max() + 1, dtype=np.float32)
    recalled, found = fit_recall(keys[:half], products[labels[:half]], labels[:half])(keys[half:])
    assert found.mean() > 0.5
    assert recalled[found] == pytest.approx(products[labels[half:]][found], abs=1e-3)


def test_a_product_that_the_shop_has_not_seen_recalls_nothing(items):
    keys, features, labels = items
    for label in np.unique(labels):
        seen = labels != label
        assert not fit_recall(keys[seen], features[seen], labels[seen])(keys[~seen])[1].any()


def test_too_few_products_give_no_recall(items):
    keys, features, labels = items
    assert fit_recall(keys, features, np.where(labels < 2, labels, -1)) is None


def test_a_key_depends_on_its_own_box_alone_even_at_the_frames_edge():
    photo = np.random.default_rng(0).integers(255, size=(96, 160, 3), dtype=np.uint8)
    boxes, changed = np.array([[0.0, 0, 40, 40], [120, 50, 160, 96]]), photo.copy()
    changed[48:, 80:] = 0, 0, 255
    before, after = (keys_of(one, patches_of(one), boxes) for one in (photo, changed))
    assert before[0] == pytest.approx(after[0])
    assert np.linalg.norm(before[1] - after[1]) > 0.5
