"""A damaged photo costs that photo, and not the run."""

from pathlib import Path

import pytest
from helpers import load, save
from toy_shelves import write_sku110k

from mmdet_aco import InputError, fit_shelves
from mmdet_aco.datasets.unlabelled import unlabelled_photos
from mmdet_aco.io.files import fingerprint
from mmdet_aco.io.photos import list_photos
from mmdet_aco.shelves import fit


@pytest.fixture
def labels(tmp_path):
    write_sku110k(tmp_path, {"train": 3})
    photo = tmp_path / "images/train_1.jpg"
    photo.write_bytes(photo.read_bytes()[: photo.stat().st_size // 2])
    return tmp_path / "annotations/annotations_train.csv"


def test_mim_train_skips_it(labels, tmp_path):
    for source in (labels, tmp_path / "images"):
        assert [path.name for path in unlabelled_photos(str(source))] == ["train_0.jpg", "train_2.jpg"]


@pytest.mark.parametrize("begun_by_0_1", [False, True])
def test_fit_shelves_skips_it_and_continues_once_it_is_removed(labels, tmp_path, monkeypatch, begun_by_0_1):
    def interrupt(run, sets, schedule, changes):
        raise KeyboardInterrupt([photo.name for photo in (*sets[0].photos, *map(Path, schedule["unlabelled"]))])

    def start():
        with pytest.raises(KeyboardInterrupt) as stopped:
            fit_shelves(labels, tmp_path / "images", tmp_path / "run", minutes=1, backbone=None)
        assert stopped.value.args[0] == ["train_0.jpg", "train_2.jpg"] * 2

    monkeypatch.setattr(fit, "_train", interrupt)
    start()
    (tmp_path / "run/fold_1").mkdir()  # A folder that holds only caches is free for any inputs.
    if begun_by_0_1:
        inputs = fingerprint((1, 0, None, None), [labels, *list_photos(tmp_path / "images")])
        save(tmp_path / "run/job.json", load(tmp_path / "run/job.json") | {"format_version": 1, "inputs": inputs})
        start()
    (tmp_path / "images/train_1.jpg").unlink()
    start()
    (tmp_path / "images/train_2.jpg").touch()
    with pytest.raises(InputError, match="other inputs"):
        fit_shelves(labels, tmp_path / "images", tmp_path / "run", minutes=1, backbone=None)
