"""Videos through a fitted till, and `frames`. The live counter's rules are in test_session.py and test_live.py."""

import json
import re
import signal
from collections import Counter
from itertools import chain, count

import cv2
import numpy as np
import pytest
from helpers import ROOT, cli
from toy_video import RATE, film, reach, scene, still, write_video

from mmdet_aco import Till
from mmdet_aco.inference.frames import with_frames
from mmdet_aco.inference.quality import sharpness
from mmdet_aco.io.photos import list_photos, read_photo
from mmdet_aco.io.video import read_recording
from mmdet_aco.ops.boxes import overlaps
from mmdet_aco.synthesis.toy_shop import RANGE, SIZE, Placed, ToyShop

RNG = np.random.default_rng(0)


def counts(items):
    return Counter(RANGE[item.label][0] for item in items)


@pytest.fixture(scope="module")
def till(fitted):
    return Till(fitted.model)


@pytest.fixture(scope="module")
def growing(till):
    """Photos of a counter with none to four of a basket's items, each of which the model reads rightly as a photo."""
    toy = ToyShop(0)
    for items in (toy.basket(4) for _ in range(4)):
        photos = [scene(toy, items[:count]) for count in range(len(items) + 1)]
        if len(items) == 4 and all(
            not till(p).reasons and till(p).counts == counts(items[:n]) for n, p in enumerate(photos)
        ):
            return items, photos
    pytest.fail("the model reads none of the first four baskets cleanly")


def timed(*parts):
    return ((index / RATE, frame) for index, frame in enumerate(chain(*parts)))


def closed(till, *parts):
    return [(u.receipt.counts, u.receipt.reason_codes) for u in till.follow(timed(*parts)) if u.closed]


@pytest.mark.parametrize(
    ("shown", "billed"),
    [
        ([0, 1, 2, 4, 0], [(4, [])]),
        ([0, 4, 3, 2, 1, 0], [(4, [])]),
        ([0, 4, 3, 3, 3, 0], [(4, ["taken_back"])]),
        ([2, 0, 2], [(2, []), (2, ["unfinished"])]),
    ],
)
def test_baskets_update_and_close(till, growing, shown, billed):
    items, photos = growing
    assert closed(till, *(still(photos[n], 1, RNG) for n in shown)) == [(counts(items[:n]), c) for n, c in billed]


def test_a_resting_hand_or_a_dark_spell_does_not_change_a_basket(till, growing):
    items, photos = growing
    empty, two = photos[0], photos[2]
    before, after = ([still(shot, 1, RNG) for shot in shots] for shots in ([empty, two], [two, two // 9, two, empty]))
    assert closed(till, *before, reach(two, two, items[0].box, RNG, rest=1), *after) == [(counts(items[:2]), [])]


def test_a_shadow_on_the_bare_counter_does_not_become_its_usual_look(till, growing):
    items, photos = growing
    shadowed = photos[0].copy()
    shadowed[:, :60] = shadowed[:, :60] * 0.7
    shots = [photos[0], shadowed, photos[2], photos[0], photos[3], photos[0]]
    assert closed(till, *(still(shot, 1, RNG) for shot in shots)) == [(counts(items[:n]), []) for n in (2, 3)]


def test_an_item_left_over_the_edge_is_never_let_go_unflagged(till, growing):
    items, photos = growing
    toy, (width, height) = ToyShop(0), SIZE
    corners = np.array([(x, y) for x in (0, width - 45) for y in range(0, height - 90, 10)])
    spots = np.c_[corners, corners + np.array([45, 90])].astype(float)
    box = spots[overlaps(spots, items[0].box[None]).argmin()]
    edge = scene(toy, [items[0], Placed(4, cv2.resize(toy.designs[4], (70, 90))[:, :45].copy(), box)])
    shots = [(photos[0], 1), (photos[1], 1), (edge, 2), (photos[0], 1)]
    ((billed, codes),) = closed(till, *(still(photo, seconds, RNG) for photo, seconds in shots))
    assert codes or sum(billed.values()) == 2


def test_a_camera_lost_in_mid_basket_is_a_reason_for_review(till, growing):
    items, photos = growing
    parts = still(photos[2], 1, RNG), [None], still(photos[2], 1, RNG), still(photos[0], 1, RNG)
    assert closed(till, *parts) == [(counts(items[:2]), ["camera_lost"])]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_error_in_mid_basket_closes_it_for_review(till, growing, error):
    def frames():
        yield from timed(still(growing[1][2], 1, RNG))
        raise error

    updates = []
    with pytest.raises(error):
        updates.extend(till.follow(frames()))
    assert (updates[-1].closed, updates[-1].receipt.reason_codes) == (True, ["unfinished"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_basket_closes_it_for_review(fitted, growing, tmp_path, capsys, monkeypatch, number):
    def stopped_after_a_second(*arguments):
        for time, frame in read_recording(*arguments):
            yield time, frame
            if time == pytest.approx(1):
                signal.raise_signal(number)

    items, photos = growing
    video = write_video(tmp_path / "a.avi", chain(still(photos[2], 2, RNG), still(photos[0], 1, RNG)))
    monkeypatch.setattr("mmdet_aco.till.checkout.read_recording", stopped_after_a_second)
    handler = signal.getsignal(number)
    assert cli("checkout", fitted.model, video, "--json") == 128 + number
    (line,) = map(json.loads, capsys.readouterr().out.splitlines())
    assert (line["counts"], line["closed"], line["needs_review"]) == (counts(items[:2]), True, True)
    assert signal.getsignal(number) == handler


def test_a_video_file_gives_one_line_a_basket(fitted, tmp_path, capsys):
    truth = []
    assert cli("checkout", fitted.model, write_video(tmp_path / "a.avi", film(ToyShop(0), 3, truth)), "--json") == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["basket"] for line in lines] == [1, 2, 3]
    assert all(line["counts"] == true or line["needs_review"] for line, true in zip(lines, truth, strict=True))


def test_half_of_the_baskets_pass_when_no_hand_rests_on_them_and_those_are_right(till):
    truth = []
    bills = closed(till, film(ToyShop(0), 6, truth, rests=[0]))
    passed = [billed == true for (billed, codes), true in zip(bills, truth, strict=True) if not codes]
    assert all(passed) and len(passed) >= 3


def test_the_manuals_program_runs(fitted, growing, tmp_path, monkeypatch, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/live.md").read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    write_video("counter.avi", chain(*(still(growing[1][n], 1, RNG) for n in (2, 0))))
    exec(code.replace("run/model", str(fitted.model)), {})
    assert capsys.readouterr().out.startswith("1 {")


@pytest.fixture
def five_shots(tmp_path):
    """A video whose second shot is blurred, and whose fourth repeats its first."""
    toy = ToyShop(0)
    first, second, third, fourth = (scene(toy, toy.basket(4)) for _ in range(4))
    shots = [first, cv2.blur(second, (15, 15)), third, first, fourth]
    return write_video(tmp_path / "a.avi", chain(*(still(shot, 1, RNG) for shot in shots))), shots


def test_frames_drops_blur_and_repeats(five_shots, tmp_path):
    video, shots = five_shots
    assert cli("frames", video, "--out", tmp_path / "all") == 0
    kept = list_photos(tmp_path / "all")
    assert [int(path.stem[-8:]) // 1000 for path in kept] == [0, 2, 4]
    assert min(sharpness(read_photo(path)) for path in kept) > sharpness(shots[1])


def test_long_videos_share_the_time_for_picking_frames(five_shots, tmp_path, monkeypatch, caplog):
    # Each frame that is read takes a second, and eight of them are a second of video.
    monkeypatch.setattr("mmdet_aco.inference.frames.monotonic", count().__next__)
    kept = with_frames([], [five_shots[0]] * 2, tmp_path / "cache", 100, seconds=16)
    assert [(path.name[0], int(path.stem[-8:]) // 1000) for path in kept] == [("1", 0), ("2", 0)]
    assert caplog.text.count("time allowed only its first 1 s") == 2


def test_frames_drops_thin_baskets(fitted, growing, tmp_path):
    video = write_video(tmp_path / "a.avi", chain(*(still(growing[1][n], 1, RNG) for n in (1, 3, 4))))
    assert cli("frames", video, "--teacher", fitted.model, "--min-items", 3, "--out", tmp_path / "full") == 0
    assert len(list_photos(tmp_path / "full")) == 2


def test_a_damaged_video_gives_what_it_can_and_says_where_it_stopped(tmp_path, capsys):
    toy = ToyShop(0)
    video = write_video(tmp_path / "a.avi", chain(*(still(toy.photo(toy.basket(4)), 1, RNG) for _ in range(4))))
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 6 // 10])
    assert cli("frames", video, "--out", tmp_path / "some") == 0
    assert "reading stopped at 2." in capsys.readouterr().err
    assert len(list_photos(tmp_path / "some")) == 3
    video.write_text("no video")
    assert cli("frames", video, "--out", tmp_path / "none") == 2
    assert capsys.readouterr().err == f"error: {video}: cannot be opened as a video\n"
