"""All that `fit` knows before training. It is kept in a folder, so that a run's config can be trained on its own."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from ...gallery.views import Camera, Views
from ...inference.crops import Encoder
from ...io.files import read_json, write_json
from ...io.model_folder import write_arrays
from ...io.photos import write_photo
from ...structures import Product
from .second_opinion import SecondOpinion

_FILE, _SURFACE = "groundwork.json", "surface.png"


@dataclass(frozen=True)
class Groundwork:
    """``folder`` also holds the encoder's weights, if there is an ``encoder_shape``.

    Attributes:
        views: What the model's gallery starts from. With sales, some or all of the ``products`` may have none.
        guide: The views of the cut-outs in the scenes. They are a first guess if those were found through sales.
        sales: By photo, what was sold.
        cut_out_sides: The sizes of cut-outs that were found through sales, in photo lengths.
        empties: Photos of the bare counter.
        trusted: By photo, the boxes that people have labelled, in photo lengths. They replace the model's own.
    """

    folder: Path
    products: list[Product]
    views: Views
    guide: Views
    camera: Camera
    opinion: SecondOpinion
    photo_size: list[int]
    encoder_shape: dict[str, Any] | None
    empties: list[str]
    trusted: dict[str, list[list[float]]]
    sales: dict[str, dict[str, int]]
    cut_out_sides: list[float] | None

    @property
    def has_catalogue(self) -> bool:
        return self.cut_out_sides is None

    def write(self) -> None:
        write_arrays(self.folder, "views", vars(self.views))
        write_arrays(self.folder, "guide", vars(self.guide))
        write_arrays(self.folder, "camera", vars(self.camera))
        write_photo(self.folder / _SURFACE, self.camera.surface)
        plain = {
            name: getattr(self, name)
            for name in ("photo_size", "encoder_shape", "empties", "trusted", "sales", "cut_out_sides")
        }
        write_json(
            self.folder / _FILE,
            plain | {"products": list(map(asdict, self.products)), "opinion": self.opinion.to_json()},
        )

    @classmethod
    def read(cls, folder: Path) -> "Groundwork":
        fields = read_json(folder / _FILE)
        products, opinion = (
            [Product(**one) for one in fields.pop("products")],
            SecondOpinion.from_json(fields.pop("opinion")),
        )
        views, guide, camera = (load_file(folder / f"{name}.safetensors") for name in ("views", "guide", "camera"))
        return cls(folder, products, Views(**views), Views(**guide), Camera(**camera), opinion, **fields)

    def backgrounds(self) -> list[str]:
        """For scenes: the photos of the bare counter, and the recovered surface, since those may be out of date."""
        return self.empties + [str(self.folder / _SURFACE)] * max(1, len(self.empties) // 8)

    def encoder(self) -> Encoder | None:
        return quick_encoder(self.folder, self.encoder_shape)

    def card_fields(self) -> dict[str, Any]:
        about = {"products": self.products, "encoder": self.encoder_shape, "photo_size": self.photo_size}
        return {"kind": "checkout", "has_gallery": True, **about}

    def copy_parts(self, model: Path) -> None:
        """Copy the parts that go into a model folder as they are."""
        shutil.copytree(
            self.folder, model, ignore=shutil.ignore_patterns(_FILE, _SURFACE, "views.*", "guide.*"), dirs_exist_ok=True
        )


def quick_encoder(folder: Path, shape: dict[str, Any] | None) -> Encoder | None:
    if shape is None:
        return None
    from ...inference.encoders import torch_encoder

    return torch_encoder(shape, load_file(folder / "encoder.safetensors"), fast=True)
