"""Mask IoU of `cutout` against the reference masks, and a picture of the worst ten of each set."""

import time
from pathlib import Path

import cv2
import numpy as np
from common import DATA, RUNS, snacks_in_folders
from pycocotools import mask as coco_mask

from mmdet_aco.io import masks
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import read_photo, write_photo
from mmdet_aco.synthesis.cutout import SEGMENTER, cut_out


def outlined(catalogue, view, reference):
    pixels = read_photo(catalogue.path(view))
    for mask, colour in ((reference, (0, 255, 0)), (view.mask, (255, 0, 255))):
        contours, _ = cv2.findContours(masks.decode(mask).copy(), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(pixels, contours, -1, colour, 3)
    left, top, right, bottom = map(int, masks.bounds(reference))
    return cv2.resize(pixels[max(top - 40, 0) : bottom + 40, max(left - 40, 0) : right + 40], (280, 280))


def score(name, source, truth):
    reference = {Path(view.photo.name).name: view.mask for view in truth.exemplars}
    for segmenter in (None, SEGMENTER):
        start = time.perf_counter()
        catalogue = cut_out(read_catalogue(source), RUNS / "cutout", segmenter).catalogue
        pairs = [(view, reference[Path(view.photo.name).name]) for view in catalogue.exemplars]
        iou = np.array([coco_mask.iou([view.mask], [mask], [0])[0, 0] for view, mask in pairs])
        print(f"{name}, {segmenter or 'coarse'}: mean IoU {iou.mean():.3f}, worst {np.sort(iou)[:10].round(2)}")
        print(f"  {time.perf_counter() - start:.0f} s")
    tiles = [outlined(catalogue, *pairs[index]) for index in iou.argsort()[:10]]
    write_photo(RUNS / f"cutout-worst-{name}.jpg", np.vstack([np.hstack(tiles[:5]), np.hstack(tiles[5:])]))


if __name__ == "__main__":
    score("snacks", snacks_in_folders(), read_catalogue(DATA / "snacks/exemplars.json"))
    rpc = DATA / "rpc-mini/instances_train2019.json"
    score("rpc-mini", rpc, read_catalogue(rpc, masks=DATA / "rpc-mini/train2019_masks.json"))
