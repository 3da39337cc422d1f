import logging
import os
import threading
import time
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import numpy as np
import pytest

from mmdet_aco import InputError
from mmdet_aco.io.camera import source_frames
from mmdet_aco.io.photos import encode_photo
from mmdet_aco.io.video import public_name, read_recording, read_video


def write(path, times, codec="mpeg4", rate=10, **options):
    rng = np.random.default_rng(0)
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(codec, rate=rate, width=64, height=48)
        for moment in times:
            frame = av.VideoFrame.from_ndarray(rng.integers(256, size=(48, 64, 3), dtype=np.uint8), format="bgr24")
            frame.pts, frame.time_base = round(moment * rate), Fraction(1, rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@contextmanager
def serving(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://user:s3cret@127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def warnings(caplog):
    """The command line, if it has run in this process, keeps the package's log from the root logger."""
    logger = logging.getLogger("mmdet_aco.io")
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://admin:s3cret@cam:554/1", "rtsp://cam"),
        ("rtsp://admin:s3@cret@cam/1", "rtsp://cam"),
        ("http://cam/1?token=s3cret", "http://cam"),
        ("http://cam?token=s3cret", "http://cam"),
        ("http://cam/video?user=bob&pwd=ab@s3cret", "http://cam"),
        ("rtsp://cam/1_password=s3cret", "rtsp://cam"),
        ("rtmp://cam/live/s3cret", "rtmp://cam"),
        ("http://[::1]:8080/s3cret", "http://[::1]"),
        ("rtsp://admin:a@s3cret/b@cam/1", "rtsp://..."),
        ("rtsp://s3cret:12/34@cam/1", "rtsp://..."),
        ("rtsp://admin:s3cret#1@cam/1", "rtsp://..."),
        ("rtsp://admin:s3cret", "rtsp://..."),
        ("0", "0"),
    ],
)
def test_a_streams_name_is_its_scheme_and_host(url, name):
    assert public_name(url) == name


def test_time_is_each_frames_own_timestamp(tmp_path, warnings):
    times = [0, 0.033, 0.1, 0.5, 0.55, 2, 7.5, 20]
    video = write(tmp_path / "a.webm", times, "libvpx", rate=1000)
    assert [moment for moment, _ in read_video(video)] == pytest.approx(times)
    assert [moment for moment, _ in read_video(video, per_second=2)] == pytest.approx([0, 0.5, 2, 7.5, 20])
    assert not warnings.text


def test_time_runs_on_through_joined_recordings(tmp_path):
    part = write(tmp_path / "a.ts", np.arange(25) / 25, "mpeg2video", rate=25)
    part.write_bytes(part.read_bytes() * 2)
    times = [moment for moment, _ in read_video(part)]
    assert (np.diff(times) > 0).all()
    assert times[-1] == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(("name", "options"), [("a.avi", {}), ("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_truncated_video_gives_what_it_can_and_says_where_it_stopped(tmp_path, warnings, name, options):
    video = write(tmp_path / name, np.arange(100) / 10, **options)
    assert all(frame is not None for _, frame in read_recording(video))
    assert not warnings.text
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    *_, (moment, frame) = read_recording(video)
    assert frame is None
    assert 1 < moment < 6
    assert f"{video}: damaged; reading stopped at {moment:.1f} s of 10.0 s" in warnings.text


@pytest.mark.parametrize("content", [b"", b"no video"])
def test_what_is_no_video_is_named(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4: cannot be opened as a video"):
        next(read_video(tmp_path / "a.mp4"))


def test_a_phones_rotation_is_honoured(tmp_path):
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


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {"live": "1"})])
def test_a_recording_at_a_url_is_read_whole_and_once(tmp_path, name, options):
    write(tmp_path / name, np.arange(30) / 10, **options)
    with serving(partial(Files, directory=tmp_path)) as url:
        times = [moment for _, (moment, _) in zip(range(40), source_frames(f"{url}/{name}"), strict=False)]
    assert times == pytest.approx(np.arange(30) / 10)


def test_a_url_that_fails_shows_no_secret_and_changes_no_setting(tmp_path, capfd):
    def settings():
        return dict(os.environ), getattr(cv2.utils, "logging", cv2).getLogLevel(), av.logging.get_level()

    before = settings()
    with serving(partial(Files, directory=tmp_path)) as url, pytest.raises(InputError) as caught:
        next(source_frames(f"{url}/s3cret?pwd=a@s3cret"))
    assert str(caught.value) == "http://127.0.0.1: cannot be opened as a camera or a stream"
    assert (caught.value.__context__, capfd.readouterr().err, settings()) == (None, "", before)


def test_a_stream_skips_to_its_newest_frame_and_is_retried_without_its_password(warnings, capfd):
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=f")
            self.end_headers()
            for shade in range(0, 250, 5):
                picture = encode_photo(np.full((48, 64, 3), shade, np.uint8))
                self.wfile.write(b"--f\r\nContent-Type: image/jpeg\r\n\r\n" + picture + b"\r\n")
                time.sleep(0.02)

        def log_message(self, *arguments):
            pass

    with serving(Camera) as url:
        frames, taken = source_frames(f"{url}/live.mjpg", retry_seconds=0.1), []
        while "back again" not in warnings.text and len(taken) < 100:
            taken.append(next(frames))
            time.sleep(0.3)
        taken.append(next(frames))
        frames.close()
    assert len(taken) < 40
    assert any(frame is None for _, frame in taken)
    assert (np.diff([moment for moment, _ in taken]) >= 0).all()
    assert "http://127.0.0.1: lost; retrying" in warnings.text
    assert "s3cret" not in warnings.text + "".join(capfd.readouterr())


def test_a_camera_is_asked_for_the_size_given_and_says_if_it_gives_another(monkeypatch, warnings):
    class Webcam:
        """No machine that runs the tests has one. This one goes up to 1280x720."""

        def __init__(self, index):
            self.values = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}
            self.get, self.isOpened, self.release = self.values.get, lambda: True, lambda: None

        def set(self, key, value):
            self.values[key] = min(value, 720 if key == cv2.CAP_PROP_FRAME_HEIGHT else 1280)

        def read(self):
            time.sleep(0.01)
            return True, np.zeros(
                (self.get(cv2.CAP_PROP_FRAME_HEIGHT), self.get(cv2.CAP_PROP_FRAME_WIDTH), 3), np.uint8
            )

    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    assert next(source_frames("0", size=(960, 540)))[1].shape == (540, 960, 3)
    assert not warnings.text
    assert next(source_frames("0", size=(1920, 1080)))[1].shape == (720, 1280, 3)
    assert "it gives 1280x720, and not the 1920x1080" in warnings.text
