import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from service.grid_shop import COLA, CREAM, SOAP, counter_with
from service.running import eventually, ok, refusal
from toy_video import write_video

from mmdet_aco import InputError
from mmdet_aco.io.photos import decode_photo, encode_photo, write_photo


class NetworkCamera(ThreadingHTTPServer):
    """Motion JPEG on loopback. It shows its ``frames`` in turn, and with none it is unplugged."""

    def __init__(self):
        self.frames, closing = [], threading.Event()
        self.closing = closing

        class Stream(BaseHTTPRequestHandler):
            def do_GET(handler):
                handler.send_response(200 if self.frames else 503)
                handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                handler.end_headers()
                with suppress(OSError):
                    while (frames := self.frames) and not closing.is_set():
                        for jpeg in map(encode_photo, frames):
                            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                            handler.wfile.write(head.encode() + jpeg + b"\r\n")
                            closing.wait(0.04)

            def log_message(*_):
                pass

        super().__init__(("127.0.0.1", 0), Stream)
        self.url = f"http://user:secret@127.0.0.1:{self.server_port}/stream"


@pytest.fixture
def camera():
    with NetworkCamera() as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.closing.set()
        server.shutdown()


def lanes(service):
    return {lane["name"]: lane["camera"] for lane in ok(service.cashier.get("/v1/lanes"))["lanes"]}


def bill_now(service, lane, **options):
    eventually(lambda: service.get(f"/v1/lanes/{lane}/frame").is_success)
    return ok(service.cashier.post("/v1/baskets", params={"lane": lane}, **options))


def test_each_lane_bills_what_its_own_camera_sees(start, tmp_path):
    write_photo(tmp_path / "photos/1.png", counter_with(CREAM))
    framed = np.pad(counter_with(SOAP, SOAP), ((32, 0), (64, 0), (0, 0)), constant_values=30)
    video = write_video(tmp_path / "counter.avi", [framed] * 9, size=(448, 320))
    service = start(cameras={"1": str(tmp_path / "photos"), "left": str(video)}, regions={"left": [64, 32, 448, 320]})
    basket = bill_now(service, "left")
    assert (basket["counts"], basket["lane"], basket["size"]) == ({SOAP: 2}, "left", [384, 288])
    assert decode_photo("", service.get("/v1/lanes/left/frame").content).shape == (288, 384, 3)
    assert service.sell(basket, {SOAP: 2})["sale"]["learnt"] == 2

    assert bill_now(service, "1")["needs_review"]
    service.add(CREAM, cutout=ok(service.post("/v1/cutouts?lane=1"))["id"])
    assert bill_now(service, "1")["counts"] == {CREAM: 1}
    service.bill(lane="phone")
    assert lanes(service) == {"1": "ok", "left": "ok", "phone": "none"}


def test_a_lost_camera_raises_an_alarm_and_bills_nothing_until_it_is_back(start, camera, caplog, monkeypatch):
    service, key = start(cameras={"1": camera.url}), {"headers": {"Idempotency-Key": "first"}}
    eventually(lambda: lanes(service) == {"1": "lost"})
    camera.frames = [counter_with(COLA)]
    first = bill_now(service, "1", **key)
    assert (first["counts"], service.report()["alarms"]) == ({COLA: 1}, [])

    camera.frames = []
    eventually(lambda: [alarm["kind"] for alarm in service.report()["alarms"]] == ["camera_lost"])
    assert refusal(service.post("/v1/baskets?lane=1")) == (503, "the camera of lane 1 gives no picture")
    assert ok(service.post("/v1/baskets?lane=1", **key)) == first
    monkeypatch.setattr("mmdet_aco.service.checkout._CAMERA_RETRY_SECONDS", -1)
    assert service.post("/v1/baskets?lane=1", **key).status_code == 422
    assert "secret" not in caplog.text


def test_goods_that_never_lie_still_are_flagged(start, tmp_path):
    photo = counter_with(COLA)
    frames = [np.roll(photo, (0, 9, -9)[index // 3 % 3], axis=1) for index in range(90)]
    service = start(cameras={"1": str(write_video(tmp_path / "shaken.avi", frames))})
    assert "unsettled" in bill_now(service, "1")["reason_codes"]


def test_a_moved_camera_is_noticed_with_no_customer(start, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdet_aco.service.shop._TICK_SECONDS", 0.05)
    monkeypatch.setattr("mmdet_aco.service.shop._LOOK_SECONDS", 0.05)
    write_photo(tmp_path / "photos/1.png", counter_with()[:, ::-1])
    service = start(cameras={"1": str(tmp_path / "photos")})
    assert [alarm["kind"] for alarm in eventually(lambda: service.report()["alarms"])] == ["camera_moved"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cameras": {"1": "missing.avi"}}, "no such file"),
        ({"cameras": {"a b": "missing.avi"}}, "needs a name"),
        ({"regions": {"2": [0, 0, 99, 99]}}, "no --camera"),
    ],
)
def test_a_bad_lane_is_refused_at_the_start(start, options, cause):
    with pytest.raises(InputError, match=cause):
        start(**options)
