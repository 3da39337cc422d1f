"""With small untrained encoders, beside which colour does the naming."""

import json
import shutil

import numpy as np
import pytest
import torch
from helpers import cli

from mmdet_aco import Identifier, InputError
from mmdet_aco.io.photos import size_of, write_photo
from mmdet_aco.synthesis.sprites import paste, turned
from mmdet_aco.synthesis.toy_shop import ToyShop

transformers = pytest.importorskip("transformers")
SHAPE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
COLAS = {"Cola small", "Cola large"}


@pytest.fixture(scope="module")
def folder(shop, tmp_path_factory):
    folder, toy = tmp_path_factory.mktemp("identify"), ToyShop(0)
    torch.manual_seed(0)
    siglip = transformers.SiglipVisionConfig(**SHAPE, intermediate_size=16, image_size=64)
    transformers.SiglipVisionModel(siglip).save_pretrained(folder / "siglip")
    transformers.Dinov2Model(transformers.Dinov2Config(**SHAPE)).save_pretrained(folder / "dino")
    for product, design in zip(toy.products, toy.designs, strict=True):
        item, photo = turned(design, 12, 150 / max(design.shape)), np.full((200, 200, 3), 110, np.uint8)
        (width, height), (left, top) = size_of(item), (200 - np.array(size_of(item))) // 2
        paste(photo[top : top + height, left : left + width], item)
        write_photo(folder / f"held/{product.name}.jpg", photo)
    for photo in shutil.copytree(shop / "exemplars", folder / "products").glob("*/1.jpg"):
        photo.unlink()
    return folder


@pytest.mark.parametrize("encoder", ["siglip", "dino"])
def test_each_item_is_named_and_two_sizes_of_one_design_are_flagged(folder, encoder, capsys):
    options = "--coarse", "--encoder", folder / encoder, "--cache", folder / "cache", "--json"
    assert cli("identify", folder / "held", "--exemplars", folder / "products", *options) == 0
    found = {line["image"].removesuffix(".jpg"): line for line in map(json.loads, capsys.readouterr().out.splitlines())}
    assert len(found) == 10 and all(found[name]["needs_review"] for name in COLAS)
    assert all(line["name"] == name for name, line in found.items() if name not in COLAS)
    assert sum(not line["needs_review"] for line in found.values()) >= 4


def test_only_new_photos_are_described_again(folder, tmp_path):
    products = shutil.copytree(folder / "products", tmp_path / "products")
    settings = {"segmenter": None, "encoder": str(folder / "siglip"), "cache": tmp_path / "cache"}

    def cached():
        return {file: file.stat().st_mtime_ns for file in (tmp_path / "cache").rglob("*.npy")}

    first, before = Identifier(products, **settings)(folder / "held/Grape gum.jpg"), cached()
    assert Identifier(products, **settings)(folder / "held/Grape gum.jpg") == first
    shutil.copy(products / "Grape gum/0.jpg", products / "Grape gum/1.jpg")
    Identifier(products, **settings)
    assert len(cached()) == 11 and before.items() <= cached().items()


def test_another_kind_of_model_is_refused(folder, tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a vit model"):
        Identifier(folder / "products", encoder=str(tmp_path))
