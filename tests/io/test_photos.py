import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.photos import encode_photo, list_photos, named_photos, photo_size, read_photo

RGB = cv2.resize(np.random.default_rng(0).integers(40, 220, (3, 4, 3), np.uint8), (320, 240))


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
        ("a.heic", "RGB"),
        ("货 架.tif", "RGB"),
    ],
)
def test_formats(tmp_path, name, mode):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name)
    assert_same(tmp_path / name)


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
    with pytest.raises(InputError, match="limit"), pytest.warns(Image.DecompressionBombWarning):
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
