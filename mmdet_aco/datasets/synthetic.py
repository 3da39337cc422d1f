"""Checkout scenes composed on the fly."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from mmdet.registry import DATASETS
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import BitmapMasks
from mmengine.dataset import Compose
from mmengine.logging import print_log
from torch.utils.data import Dataset

from ..io.exemplars import read_catalogue
from ..io.photos import evenly
from ..synthesis.cutout import SEGMENTER
from ..synthesis.generator import GAN_ITERS, SceneGenerator
from ..synthesis.photometric import CameraResponse
from ..synthesis.poses import MIN_AREA_RATIO, prune
from ..synthesis.scenes import Recipe
from ..synthesis.sprites import read_sprites, scales_for
from .labelled import in_root
from .shared_cutting import cut_out_together
from .unlabelled import unlabelled_photos


@DATASETS.register_module()
class SyntheticCheckoutDataset(Dataset):
    """Scenes of exemplars pasted on the counter. Scene ``k`` depends on the seed and ``k`` alone.

    The pipeline receives ``img``, ``gt_bboxes`` and ``gt_bboxes_labels`` ready, so it loads nothing.

    Args:
        exemplars: Labelled photos, or a folder per product. Those without a mask are cut out first.
        recipe: The fields of ``mmdet_aco.synthesis.scenes.Recipe``.
        masks: Ready masks by file name, used if the file exists.
        backgrounds: Photos of the empty surface, used if the folder exists.
        unlabelled: Real photos, for the renderers to imitate and to recover the surface from.
        renderers: ``plain``, ``photometric`` or ``cyclegan``. Several make a mix.
        min_pose: Pose pruning drops views under this share of their product's largest area.
        item_sizes: If given, the root of each exemplar's area in a scene at a scale of 1. It needs ``min_pose=0``.
        segmenter: SAM 2.1's name or folder, or None for the coarse mask alone.
        cache_dir: Keeps masks, sprites and CycleGAN. The training loop puts it in the work directory.
        agnostic: Label every item 0.
        response: The numbers of the checkout camera's ``CameraResponse``, in place of measuring it.
        materials: A folder in ``cache_dir`` with what was taken from checkout photos: items from ``write_sprites``,
            at their size in a scene, and JPEG files of the bare counter, which make half of the backgrounds.
    """

    def __init__(
        self,
        exemplars: str,
        recipe: dict[str, Any],
        data_root: str | None = None,
        masks: str | None = None,
        backgrounds: str | Sequence[str] | None = None,
        unlabelled: str | Sequence[str] | None = None,
        renderers: Sequence[str] = ("photometric",),
        gan_iters: int = GAN_ITERS,
        min_pose: float = MIN_AREA_RATIO,
        item_sizes: Sequence[float] | None = None,
        segmenter: str | None = SEGMENTER,
        cache_dir: str = "work_dirs/prepared",
        count: int = 100_000,
        seed: int = 0,
        agnostic: bool = False,
        with_masks: bool = False,
        pipeline: Sequence[Any] = (),
        response: Sequence[float] | None = None,
        materials: str | None = None,
    ) -> None:
        def if_present(name: str | None) -> Path | None:
            if name and not in_root(data_root, name).exists():
                print_log(f"{in_root(data_root, name)} is absent, so it is worked out from the photos", "current")
                return None
            return in_root(data_root, name) if name else None

        catalogue = read_catalogue(in_root(data_root, exemplars), masks=if_present(masks))
        if isinstance(backgrounds, str) and not if_present(backgrounds):
            backgrounds = None
        surfaces = unlabelled_photos(backgrounds, data_root) if backgrounds else []
        photos = unlabelled_photos(unlabelled, data_root) if unlabelled else []
        fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in recipe.items()}
        cache = Path(cache_dir)
        if materials and (counters := sorted((cache / materials).glob("*.jpg"))):
            surfaces = [*counters, *islice(cycle(evenly(surfaces, len(counters))), len(counters))]
        cache.mkdir(parents=True, exist_ok=True)
        catalogue = prune(cut_out_together(catalogue, cache, segmenter), min_pose)
        # The first rank to arrive prepares the rest, and the others find its work done.
        with FileLock(cache / ".preparing"):
            scales = scales_for(catalogue, item_sizes) if item_sizes else 1.0
            names = [renderers] if isinstance(renderers, str) else renderers
            self.generator = SceneGenerator(
                catalogue,
                Recipe(**fields),
                cache,
                surfaces,
                photos,
                names,
                seed,
                gan_iters,
                scales,
                CameraResponse.from_numbers(response) if response else None,
                read_sprites(cache / materials) if materials else None,
            )
        self.metainfo = {
            "classes": ("item",) if agnostic else tuple(catalogue.names),
            "groups": ("item",) if agnostic else tuple(p.group or p.name for p in catalogue.products),
            "category_ids": (1,) if agnostic else tuple(product.id for product in catalogue.products),
            "labels_follow_classes": True,
        }
        self.count, self.agnostic, self.with_masks = count, agnostic, with_masks
        self.pipeline = Compose(pipeline)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, k: int) -> Any:
        if not 0 <= k < self.count:
            raise IndexError(k)
        scene = self.generator[k]
        shape = scene.image.shape[:2]
        sample = {
            "img": scene.image,
            "img_id": k,
            "img_shape": shape,
            "ori_shape": shape,
            "scale_factor": (1.0, 1.0),
            "level": scene.level,
            "gt_bboxes": HorizontalBoxes(scene.boxes),
            "gt_bboxes_labels": scene.labels * (not self.agnostic),
            "gt_ignore_flags": np.zeros(len(scene.labels), bool),
        }
        if self.with_masks:
            items = np.arange(1, len(scene.labels) + 1, dtype=np.uint8)[:, None, None]
            sample["gt_masks"] = BitmapMasks((scene.owner == items).view(np.uint8), *shape)
        return self.pipeline(sample)
