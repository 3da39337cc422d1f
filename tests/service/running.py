"""A service on a loopback port, and a client of it."""

import threading
import time
from contextlib import ExitStack

import httpx2
from service.grid_shop import packshot, photo_of

from mmdet_aco.io.photos import encode_photo
from mmdet_aco.service.serve import http_server, listen, open_service


def eventually(condition, seconds=60):
    """Its first true value. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refusal(response):
    return response.status_code, response.json()["detail"]


class Client(httpx2.Client):
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)
        self.url, self.token = url, token

    def bill(self, *names, seed=0, **parameters):
        return ok(self.post("/v1/baskets", content=photo_of(*names, seed=seed), params=parameters))

    def sell(self, basket, counts):
        return ok(self.put(f"/v1/baskets/{basket['id']}/sale", json={"counts": counts}))

    def product(self, name):
        found = ok(self.get("/v1/products/lookup", params={"code": name}))
        return ok(self.get(f"/v1/products/{found['id']}"))

    def change(self, called, **changes):
        return self.patch(f"/v1/products/{self.product(called)['id']}", json=changes)

    def cut_out(self, pack):
        return ok(self.post("/v1/cutouts", content=encode_photo(packshot(pack))))["id"]

    def add(self, name, pack=None, **fields):
        return ok(self.post("/v1/products", json={"name": name, "cutout": pack and self.cut_out(pack), **fields}))

    def report(self, **parameters):
        return ok(self.get("/v1/report", params=parameters))


class Service(Client):
    """In this process. It is itself the manager's client."""

    def __init__(self, model, data, **options):
        self.data, self._stack = data, ExitStack()
        with ExitStack() as stack:
            listener = stack.enter_context(listen("127.0.0.1", 0))
            self.app = stack.enter_context(open_service(model, data=data, **options))
            url, server = f"http://127.0.0.1:{listener.getsockname()[1]}", http_server(self.app)
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            self.shop = self.app.state.shop
            self.cashier = stack.enter_context(Client(url, (data / "cashier.token").read_text().strip()))
            self.stranger = stack.enter_context(Client(url))
            super().__init__(url, (data / "manager.token").read_text().strip())
            self._stack = stack.pop_all()

    def stop(self):
        self.close()
        self._stack.close()
