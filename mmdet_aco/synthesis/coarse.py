"""The coarse mask of DPSNet's background removal: edges, hole filling and morphology."""

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from ..io.exemplars import Box
from ..io.photos import resize, size_of, with_long_side

_WORKING_SIDE = 256
_VIVID, _LEAST_PATCH = 11, 60
_PURE_WHITE, _MOST_ON_BORDER = 248, 0.3
_WHOLE, _SOLID, _FILLED = 0.98, 0.9, 0.7


def _disc(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def main_region(mask: np.ndarray) -> np.ndarray:
    """The largest connected part of a mask, with its holes filled."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(mask.shape, np.uint8)
    if contours:
        cv2.drawContours(region, [max(contours, key=cv2.contourArea)], -1, 1, cv2.FILLED)
    return region


def coarse_mask(pixels: np.ndarray, box: Box | None = None) -> np.ndarray:
    """The product in ``box``, or the main thing on a plain surface. All zeros if there is none."""
    small = resize(pixels, with_long_side(size_of(pixels), _WORKING_SIDE))
    smooth = cv2.cvtColor(cv2.bilateralFilter(small, 5, 30, 5), cv2.COLOR_BGR2LAB)
    edges = cv2.Canny(smooth, 25, 60)
    allowed = np.ones(edges.shape, np.uint8)
    if box:
        left, top, right, bottom = np.round(np.array(box) * small.shape[1] / pixels.shape[1]).astype(int)
        allowed[:] = 0
        allowed[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = 1
    outline = cv2.dilate(edges * allowed, _disc(5))
    solid = cv2.erode(binary_fill_holes(outline).astype(np.uint8), _disc(5))
    region = main_region(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _disc(5)))
    soft = cv2.resize(cv2.medianBlur(region * 255, 5), size_of(pixels), interpolation=cv2.INTER_LINEAR)
    # Edges lie on the boundary, so half of their width belongs to the surface.
    return (soft > 200).astype(np.uint8)


def packshot_mask(pixels: np.ndarray) -> np.ndarray | None:
    """The product of a web shop's picture, which is one solid thing on pure white. None for any other photo."""
    small = resize(pixels, with_long_side(size_of(pixels), min(2 * _WORKING_SIDE, max(size_of(pixels)))))
    marked = (small.min(2) < _PURE_WHITE).astype(np.uint8)
    if np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]]).mean() > _MOST_ON_BORDER:
        return None
    # Opening takes off the specks that JPEG leaves along an edge.
    region = main_region(
        cv2.morphologyEx(cv2.morphologyEx(marked, cv2.MORPH_CLOSE, _disc(3)), cv2.MORPH_OPEN, _disc(5))
    )
    if not (area := cv2.countNonZero(region)):
        return None
    # A packshot fills its picture. A small thing there may be the label of a white pack.
    if np.divide(cv2.boundingRect(region)[2:], size_of(region)).max() < _FILLED:
        return None
    # A white part of a pack leaves a hollow in its outline, or cuts it in pieces.
    whole = cv2.countNonZero(marked & region) > _WHOLE * cv2.countNonZero(marked)
    if not whole or area < _SOLID * cv2.contourArea(cv2.convexHull(cv2.findNonZero(region))):
        return None
    return (cv2.resize(cv2.erode(region * 255, _disc(3)), size_of(pixels)) > 127).astype(np.uint8)


def colourful_box(pixels: np.ndarray, mask: np.ndarray) -> Box | None:
    """The main patch of colour that is clear of the photo's border, unless ``mask`` has much colour elsewhere.

    Most packs have such a patch, and stands and walls have none.
    """
    small = resize(pixels, with_long_side(size_of(pixels), _WORKING_SIDE))
    tints = cv2.cvtColor(cv2.GaussianBlur(small, (3, 3), 0), cv2.COLOR_BGR2LAB)[..., 1:].astype(np.float32)
    vivid = (np.linalg.norm(tints - np.median(tints, axis=(0, 1)), axis=2) > _VIVID).astype(np.uint8)
    _, owner, patches, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(vivid, cv2.MORPH_CLOSE, _disc(11)))
    corners = np.c_[patches[:, :2], patches[:, :2] + patches[:, 2:4]]
    areas = patches[:, 4] * ((corners[:, :2] > 0).all(1) & (corners[:, 2:] < size_of(small)).all(1))
    best = int(areas.argmax())
    elsewhere = (vivid & resize(mask, size_of(small)))[owner != best].sum()
    if areas[best] < max(_LEAST_PATCH, 2 * elsewhere):
        return None
    return tuple((corners[best] * pixels.shape[1] / small.shape[1]).tolist())
