import os
import shutil

import pytest
from helpers import cli, load, save
from hypothesis import settings

from mmdet_aco.synthesis.toy_shop import ToyShop

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests of a trained model on one worker, so that it is trained once."""
    for item in items:
        for name in {"fitted", "shelf_model"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    ToyShop(0).write(folder, unlabelled=100, val=40)
    return folder


@pytest.fixture(scope="session")
def cutouts(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cutouts")
    assert cli("cutout", shop / "exemplars", "--coarse", "--out", folder) == 0
    return folder / "cutouts.json"


@pytest.fixture(scope="session")
def toy_rpc(cutouts, tmp_path_factory):
    """The toy shop laid out as RPC is published: boxes but no masks, and no photo of the empty board."""
    root = tmp_path_factory.mktemp("rpc")
    exemplars = load(cutouts)
    for row in exemplars["annotations"]:
        row["segmentation"] = [[]]
    for category in exemplars["categories"]:
        category["supercategory"] = f"group {category['id'] % 3}"
    save(root / "instances_train2019.json", exemplars)
    shutil.copytree(cutouts.with_suffix(""), root / "train2019")
    shop = ToyShop(1)
    for part in ("test2019", "val2019"):
        shop.write_baskets(root / part, 6)
        labels = load(root / f"{part}.json")
        for image in labels["images"]:
            image["level"] = ("easy", "medium", "hard")[image["id"] % 3]
        save((root / f"{part}.json").rename(root / f"instances_{part}.json"), labels)
    return root


@pytest.fixture(scope="session")
def fitted(shop, tmp_path_factory):
    """A real `fit` of the toy shop. The schedule is in iterations, so the machine's speed does not matter."""
    from mmdet_aco import fit

    schedule = {"train_cfg.source.iters": 480, "train_cfg.rounds": {"iters": 160, "count": 2}}
    run = tmp_path_factory.mktemp("fit")
    offline = {"segmenter": None, "backbone": None, "encoder": None}
    return fit(shop / "exemplars", shop / "unlabelled", run, val=shop / "val.json", options=schedule, **offline)


@pytest.fixture(scope="session")
def shelf_photos(tmp_path_factory):
    """Generated shelves in SKU-110K's layout."""
    from toy_shelves import write_sku110k

    root = tmp_path_factory.mktemp("sku110k")
    write_sku110k(root, {"train": 10, "val": 2, "test": 2})
    return root


@pytest.fixture(scope="session")
def shelf_model(shelf_photos, tmp_path_factory):
    from mmdet_aco import fit_shelves

    schedule = {"train_cfg.iters": 200, "train_cfg.burn_in_steps": 150}
    train, val = (shelf_photos / f"annotations/annotations_{part}.csv" for part in ("train", "val"))
    run = tmp_path_factory.mktemp("shelves")
    return fit_shelves(train, shelf_photos / "images", run, val, backbone=None, options=schedule)
