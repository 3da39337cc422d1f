import json
import logging
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain

import cv2
import numpy as np
import pytest
from helpers import cli
from toy_video import RATE, film, reach, scene, still, write_video

from mmdet_aco import Till
from mmdet_aco.inference.quality import sharpness
from mmdet_aco.io.camera import newest_frames
from mmdet_aco.io.photos import encode_photo, list_photos, read_photo
from mmdet_aco.io.video import read_video
from mmdet_aco.ops.boxes import overlaps
from mmdet_aco.synthesis.toy_shop import RANGE, SIZE, Placed, ToyShop
from mmdet_aco.till import live
from mmdet_aco.till.checkout import LOST

RNG = np.random.default_rng(0)


def counts(items):
    return Counter(RANGE[item.label][0] for item in items)


@pytest.fixture(scope="module")
def till(fitted):
    return Till(fitted.model)


@pytest.fixture(scope="module")
def growing(till):
    """Photos of a counter with none to four of a basket's items, each of which the model reads with ease."""
    toy = ToyShop(0)
    for items in (toy.basket(4) for _ in range(30)):
        photos = [scene(toy, items[:count]) for count in range(len(items) + 1)]
        if len(items) == 4 and all(
            not till(p).reasons and till(p).counts == counts(items[:n]) and abs(till.reader.detector(p).count - n) < 0.3
            for n, p in enumerate(photos)
        ):
            return items, photos
    pytest.fail("the model reads no basket cleanly")


def closed(till, *parts):
    frames = ((index / RATE, frame) for index, frame in enumerate(chain(*parts)))
    return [(update.receipt.counts, update.receipt.reasons) for update in till.follow(frames) if update.closed]


@pytest.mark.parametrize(
    ("shown", "billed", "reasons"),
    [
        ([0, 1, 2, 4, 0], [4], []),
        ([0, 4, 3, 0], [3], []),
        ([0, 4, 3, 2, 1, 0], [4], [live.TAKEN_BACK.text]),
        ([2, 0, 2], [2, 2], []),
    ],
)
def test_baskets_update_and_close(till, growing, shown, billed, reasons):
    items, photos = growing
    assert closed(till, *(still(photos[n], 1, RNG) for n in shown)) == [(counts(items[:n]), reasons) for n in billed]


def test_a_resting_hand_or_a_dark_spell_does_not_change_a_basket(till, growing):
    items, photos = growing
    start, hand = (
        chain(still(photos[0], 1, RNG), still(photos[2], 1, RNG)),
        reach(photos[2], photos[2], items[0].box, RNG, rest=1),
    )
    assert closed(till, start, hand, still(photos[2] // 9, 1, RNG), still(photos[2], 1, RNG)) == [
        (counts(items[:2]), [])
    ]


def test_a_hand_on_the_bare_counter_does_not_become_its_usual_look(till, growing):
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
    ((billed, reasons),) = closed(till, *(still(photo, seconds, RNG) for photo, seconds in shots))
    assert reasons or sum(billed.values()) == 2


def test_a_camera_lost_in_mid_basket_is_a_reason_for_review(till, growing):
    items, photos = growing
    assert closed(till, still(photos[2], 1, RNG), [None], still(photos[2], 1, RNG)) == [
        (counts(items[:2]), [LOST.text])
    ]


def test_a_video_file_gives_one_line_a_basket(fitted, tmp_path, capsys):
    truth = []
    assert cli("checkout", fitted.model, write_video(tmp_path / "a.avi", film(ToyShop(0), 3, truth)), "--json") == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["basket"] for line in lines] == [1, 2, 3]
    assert all(line["counts"] == true or line["needs_review"] for line, true in zip(lines, truth, strict=True))


def test_frames_drops_blur_and_repeats_and_thin_baskets(fitted, growing, tmp_path):
    photos = growing[1]
    shots = [photos[1], cv2.blur(photos[2], (15, 15)), photos[3], photos[1], photos[4]]
    video = write_video(tmp_path / "a.avi", chain(*(still(shot, 1, RNG) for shot in shots)))
    assert cli("frames", video, "--out", tmp_path / "all") == 0
    kept = list_photos(tmp_path / "all")
    assert [int(path.stem[-8:]) // 1000 for path in kept] == [0, 2, 4]
    assert min(sharpness(read_photo(path)) for path in kept) > sharpness(shots[1])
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


def test_a_phones_rotation_is_honoured(tmp_path):
    av = pytest.importorskip("av")
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:, :16] = 255
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        stream = file.add_stream("mpeg4", rate=10, width=64, height=48)
        stream.set_display_rotation(-90)  # Anticlockwise degrees, so the left edge belongs at the top.
        for frame in (av.VideoFrame.from_ndarray(stored, format="bgr24"), None):
            file.mux(stream.encode(frame))
    upright = next(read_video(tmp_path / "a.mp4"))[1]
    assert upright.shape == (64, 48, 3)
    assert upright[:12].mean() > 200


def test_a_stream_skips_to_its_newest_frame_and_is_retried_without_its_password(caplog, capfd):
    connections = []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            connections.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=f")
            self.end_headers()
            for shade in range(0, 250, 5):
                picture = encode_photo(np.full((48, 64, 3), shade, np.uint8))
                self.wfile.write(b"--f\r\nContent-Type: image/jpeg\r\n\r\n" + picture + b"\r\n")
                time.sleep(0.02)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    logger = logging.getLogger("mmdet_aco.io.camera")
    logger.addHandler(caplog.handler)
    frames, taken = newest_frames(f"http://user:s3cret@127.0.0.1:{server.server_port}/live.mjpg", retry_seconds=0.1), 0
    while "back again" not in caplog.text and taken < 100:
        next(frames)
        taken += 1
        time.sleep(0.3)
    frames.close()
    server.shutdown()
    logger.removeHandler(caplog.handler)
    assert len(connections) >= 2
    assert taken < 40
    assert "lost; retrying" in caplog.text
    assert "s3cret" not in caplog.text + "".join(capfd.readouterr())
