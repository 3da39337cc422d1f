import json
import os
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
from helpers import run
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, features

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.photos import encode_photo, list_photos, named_photos, photo_size, read_photo, readable_photos

RGB = cv2.resize(np.random.default_rng(0).integers(40, 220, (3, 4, 3), np.uint8), (320, 240))
needs_avif = pytest.mark.skipif(not features.check("avif"), reason="this Pillow, as conda-forge's, has no AVIF")


def assert_same(path, expected=RGB):
    assert photo_size(path) == (320, 240)
    assert np.abs(read_photo(path)[..., ::-1].astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "RGBA"),
        ("a.webp", "RGB"),
        pytest.param("a.avif", "RGB", marks=needs_avif),
        ("a.bmp", "RGB"),
        ("货 架.tif", "RGB"),
    ],
)
def test_formats(tmp_path, name, mode):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name)
    assert_same(tmp_path / name)


def test_heic(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(tmp_path / "a.heic")
    assert_same(tmp_path / "a.heic")


def test_grey_and_sixteen_bits(tmp_path):
    Image.fromarray(RGB[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(RGB[..., 0]).save(tmp_path / "grey.jpg")
    for name in ("deep.png", "grey.jpg"):
        assert_same(tmp_path / name, RGB[..., :1])


def test_exif_rotation_also_at_reduced_size(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.jpg", exif=exif)
    assert_same(tmp_path / "a.jpg")
    assert (
        np.abs(read_photo(tmp_path / "a.jpg", (80, 60))[..., ::-1].astype(int) - cv2.resize(RGB, (80, 60))).mean() < 4
    )


def test_a_jpeg_may_lack_its_last_bytes_but_not_half_of_itself(tmp_path):
    data = encode_photo(RGB[..., ::-1])
    (tmp_path / "a.jpg").write_bytes(data[:-20])
    assert_same(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match=r"a\.jpg.*missing"):
        read_photo(tmp_path / "a.jpg")


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.new("1", (16000, 16000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="limit"):
        photo_size(tmp_path / "huge.png")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([".jpg", ".png"]), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_photo_or_a_clear_error(tmp_path, suffix, at, junk):
    data = encode_photo(RGB[:24, :24], suffix)
    (tmp_path / "a.jpg").write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        assert read_photo(tmp_path / "a.jpg", (8, 8)).shape == (8, 8, 3)
    except InputError as error:
        assert "a.jpg" in str(error)


def test_listing_is_nested_and_natural_and_skips_litter(tmp_path):
    for name in ("10.jpg", "2.JPG", "sub/1.png", "._2.JPG", ".DS_Store", "Thumbs.db", "__MACOSX/3.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [name for _, name in named_photos([tmp_path])] == ["2.JPG", "10.jpg", "sub/1.png"]
    with pytest.raises(InputError, match="no such folder"):
        list_photos(tmp_path / "absent")


# What a camera stores under each EXIF orientation, from the table in the EXIF standard.
STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.transpose(1, 0, 2),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(RGB, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.png", {}), ("a.webp", {})],
        pytest.param("a.avif", {"speed": 10}, marks=needs_avif),
    ],
)
def test_every_format_is_turned_upright_once(tmp_path, name, options, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / name, exif=exif, **options)
    assert_same(tmp_path / name)


@pytest.mark.parametrize("size", [(4000, 2), (3, 900)])
def test_a_strip_is_named(tmp_path, size):
    Image.new("RGB", size).save(tmp_path / "strip.png")
    with pytest.raises(InputError, match=rf"strip\.png: is {size[0]}x{size[1]}"):
        read_photo(tmp_path / "strip.png")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_latin_1_name_is_read_and_can_be_written_as_text(tmp_path):
    Image.fromarray(RGB).save(tmp_path / os.fsdecode(b"caf\xe9.jpg"))
    ((path, name),) = named_photos([tmp_path])
    assert_same(path)
    assert name == "caf\\xe9.jpg"


@pytest.mark.filterwarnings("error")
def test_more_pixels_than_pillow_allows_are_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    for name in ("a.jpg", "a.png"):
        Image.fromarray(RGB).save(tmp_path / name)
        assert_same(tmp_path / name)


def test_reading_leaves_pillow_as_it_was(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(tmp_path / "a.heic")
    script = """
import json, sys
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
from mmdet_aco.io.photos import read_photo
print(json.dumps([read_photo(sys.argv[1]).shape, Image.MAX_IMAGE_PIXELS == limit, "HEIF" in Image.OPEN]))
"""
    assert json.loads(run(sys.executable, "-c", script, tmp_path / "a.heic").stdout) == [[240, 320, 3], True, False]


DAMAGE = {
    "cut": lambda data: data[: len(data) * 6 // 10],
    "empty": lambda data: b"",
    "a web page": lambda data: b"<html>Not found</html>",
    "zeros for its second half": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
}


def photos_with(folder, bad, good=3):
    for number, data in enumerate([*bad, *[encode_photo(RGB)] * good]):
        (folder / f"{number}.jpg").write_bytes(data)
    return list_photos(folder)


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_damaged_training_photo_is_named_and_skipped(tmp_path, warned, suffix, damage):
    paths = photos_with(tmp_path, [damage(encode_photo(RGB, suffix))])
    assert readable_photos(paths) == paths[1:]
    assert len(warned) == 1 and "0.jpg" in warned[0]


def test_what_can_be_read_is_not_skipped(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "progressive.jpg", progressive=True)
    paths = photos_with(tmp_path, [encode_photo(RGB)[:-20], encode_photo(RGB) + b"a motion photo's video"])
    assert readable_photos(paths) == paths
    assert readable_photos([]) == []


@pytest.mark.parametrize(
    ("bad", "good", "stops"), [(1, 0, True), (3, 2, True), (5, 9, False), (6, 40, True), (6, 60, False)]
)
def test_only_many_damaged_photos_stop_a_run(tmp_path, bad, good, stops):
    paths = photos_with(tmp_path, [b""] * bad, good)
    if stops:
        with pytest.raises(InputError, match=rf"0\.jpg.*{bad} of {bad + good} photos"):
            readable_photos(paths)
    else:
        assert len(readable_photos(paths)) == good


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.floats(0.1, 1), st.binary(min_size=1, max_size=4), st.booleans(), st.booleans())
def test_a_photo_that_is_kept_decodes_at_any_size(tmp_path, share, junk, marker, cut):
    data = encode_photo(RGB)
    at = int(share * len(data))
    paths = photos_with(tmp_path, [data[:at] + b"\xff" * marker + junk + (b"" if cut else data[at + 5 :])], good=1)
    if paths[0] in readable_photos(paths):
        for size in ((320, 240), (160, 120), (40, 30)):
            assert read_photo(paths[0], size).shape[1::-1] == size
