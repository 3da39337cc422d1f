"""A real ONNX model folder that takes no training: goods lie in the cells of a grid, and its detector finds colour.

The gallery, the review and the counter's checks are the package's own.
"""

from dataclasses import asdict, replace

import cv2
import numpy as np
import onnx

from mmdet_aco.gallery.calibration import fit_gallery
from mmdet_aco.gallery.catalogue_views import view_catalogue
from mmdet_aco.gallery.gallery import Crops, real_crops, write_gallery
from mmdet_aco.gallery.pictures import pictures_of, write_pictures
from mmdet_aco.gallery.views import Camera
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.model_folder import ModelCard, write_arrays, write_card
from mmdet_aco.io.photos import encode_photo, resize, write_photo
from mmdet_aco.synthesis.cutout import cut_out
from mmdet_aco.synthesis.photometric import NEUTRAL
from mmdet_aco.synthesis.sprites import paste
from mmdet_aco.synthesis.toy_shop import RANGE, SIZE, design
from mmdet_aco.till.counter import CounterModel, layout_of, light_of
from mmdet_aco.till.policy import ReviewPolicy

APPLE, TEA, COLA, CORN, GUM, SOAP = NAMES = [RANGE[label][0] for label in (0, 1, 2, 4, 5, 6)]
# Packs that the model has never seen: a new product, and a side of the tea that its catalogue lacks.
CREAM, TEA_BACK = "Rose cream", "Sky wipes"
PRICES = {name: price for name, *_, price in RANGE if name in NAMES}
CODES = {COLA: ("C-1", "4006381333931"), SOAP: ("S-7", "0012345678905")}

_SIDE = 72
CELLS = np.array([[x + 12, y + 12, x + 84, y + 84] for y in range(0, 288, 96) for x in range(0, 384, 96)], np.float32)
# A grey that is lighter to the right, so that a camera which is turned round shows it.
COUNTER = np.broadcast_to(np.linspace(110, 190, SIZE[0]).astype(np.uint8)[:, None], (SIZE[1], SIZE[0], 3)).copy()
_PACKS = {row[0]: resize(design(label), (_SIDE, _SIDE)) for label, row in enumerate(RANGE)}

_DETECTOR = """
<ir_version: 8, opset_import: ["" : 17]>
detector (uint8[N, H, W, 3] images) => (float[1, 12, 4] boxes, float[1, 12, 1] scores, float[1, 1, 36, 48] density,
                                            float[1, 1, 36, 48] patches)
<float vivid = {40}, float gain = {10}, float least = {0}, float most = {0.9}, float share = {0.0077160494},
 int64[3] column = {1, 12, 1}, float[4] finer = {1, 1, 12, 12}, int64[4] full = {1, 3, 288, 384},
 int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3}, int64[1] four = {4}, float length = {384}>
{
    width = Shape<start = 2, end = 3>(images)
    tripled = Mul(width, three)
    height = Div(tripled, four)
    unpadded = Slice(images, zero, height, one)
    pixels = Cast<to = 1>(unpadded)
    given = Transpose<perm = [0, 3, 1, 2]>(pixels)
    planes = Resize(given, , , full)
    high = ReduceMax<axes = [1]>(planes)
    low = ReduceMin<axes = [1]>(planes)
    chroma = Sub(high, low)
    is_coloured = Greater(chroma, vivid)
    coloured = Cast<to = 1>(is_coloured)
    patches = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(coloured)
    filled = AveragePool<kernel_shape = [12, 12], strides = [12, 12]>(patches)
    raised = Mul(filled, gain)
    by_cell = Clip(raised, least, most)
    scores = Reshape(by_cell, column)
    spread = Resize(by_cell, , finer)
    density = Mul(spread, share)
    across = Cast<to = 1>(width)
    zoom = Div(across, length)
    boxes = Mul(cells, zoom)
}
"""


def counter_with(*names, seed=0):
    """The counter with these packs on it. Each ``seed`` has other cells, light and noise."""
    rng, photo = np.random.default_rng(seed), COUNTER.copy()
    for name, cell in zip(names, rng.permutation(CELLS.astype(int)), strict=False):
        paste(
            photo[cell[1] : cell[3], cell[0] : cell[2]], np.ascontiguousarray(np.rot90(_PACKS[name], rng.integers(4)))
        )
    noise = 2 * rng.standard_normal((*photo.shape[:2], 1), np.float32)
    return (photo * np.float32(rng.uniform(0.95, 1.05)) + noise).clip(0, 255).astype(np.uint8)


def photo_of(*names, seed=0):
    return encode_photo(counter_with(*names, seed=seed))


def packshot(name):
    photo = np.full((200, 200, 3), 205, np.uint8)
    paste(photo[28:172, 28:172], cv2.resize(_PACKS[name], None, fx=2, fy=2))
    return photo


def _real_crops():
    parts = []
    for seed in range(6):
        boxes = np.random.default_rng(seed).permutation(CELLS)[: len(NAMES)]
        parts.append(real_crops(counter_with(*NAMES, seed=seed), boxes, None))
    return Crops.join(parts)


def write_shop(folder):
    """Writes ``exemplars``, ``prices.csv`` and ``model``."""
    for name in NAMES:
        write_photo(folder / "exemplars" / name / "front.jpg", packshot(name))
    (folder / "prices.csv").write_text("name,price\n" + "".join(f"{name},{price}\n" for name, price in PRICES.items()))
    catalogue = cut_out(read_catalogue(folder / "exemplars"), folder / "prepared", None).catalogue
    codes = [dict(zip(("sku", "barcode"), CODES.get(name, ()), strict=False)) for name in catalogue.names]
    products = [replace(product, **own) for product, own in zip(catalogue.products, codes, strict=True)]

    model, camera, crops, none = folder / "model", Camera.of(COUNTER, NEUTRAL), _real_crops(), np.zeros((0, 4))
    views = view_catalogue(catalogue, None, camera, 8)
    itemness = np.array([[1], [0]], np.float32), np.array([12, -6], np.float32)
    light = light_of(COUNTER, none), np.ones(5, np.float32)
    counter = CounterModel(np.zeros((1, 1), np.float32), *itemness, layout_of(COUNTER, none), *light)
    for name, record in (("views", views), ("camera", camera), ("crops", crops), ("counter", counter)):
        write_arrays(model, name, vars(record))
    write_pictures(model, products, pictures_of(catalogue))
    graph = onnx.parser.parse_model(_DETECTOR)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(CELLS[None], "cells"))
    onnx.save(graph, model / "detector.onnx")
    matching, review = write_gallery(model, fit_gallery(views, crops)), asdict(ReviewPolicy(min_layout_match=0.5))
    parts = {"has_gallery": True, "matching": matching, "review": review, "runtime": "onnx"}
    write_card(model, ModelCard("checkout", products, max(SIZE), 0.5, {}, **parts))
