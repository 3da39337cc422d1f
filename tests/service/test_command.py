"""`mmdet-aco serve` as a process: the manual's walk-through, refusals at the start, and kills."""

import itertools
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx2
import numpy as np
import pytest
from helpers import ROOT, cli, run
from service.grid_shop import APPLE, COLA, CREAM, NAMES, SOAP, packshot, photo_of
from service.running import Client, eventually, ok

from mmdet_aco.io.photos import write_photo

TOKEN = "the-managers-own-token"
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from mmdet_aco.cli.main import main; sys.exit(main())"


@contextmanager
def serving(grid, data, *options):
    command = [sys.executable, "-c", WITHOUT_TORCH, "serve", grid / "model", "--data", data, "--port", "0", *options]
    environment = os.environ | {"MMDET_ACO_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            lines = []
            while not (url := re.search(r"Serving on (\S+)", "".join(lines))):
                lines.append(process.stderr.readline())
                assert lines[-1], "".join(lines)
            with Client(url[1], TOKEN) as client:
                yield process, client
        finally:
            process.kill()


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_manuals_walk_through_without_torch_and_then_a_clean_stop(grid, tmp_path):
    (tmp_path / "basket.jpg").write_bytes(photo_of(APPLE, APPLE, SOAP))
    write_photo(tmp_path / "packshot.jpg", packshot(CREAM))
    page = (ROOT / "docs/service.md").read_text(encoding="utf-8")
    script = "\n".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL))
    with serving(grid, tmp_path / "till-data", "--prices", grid / "prices.csv") as (process, client):
        assert client.url.startswith("http://127.0.0.1:")
        (tmp_path / "till-data/manager.token").write_text(TOKEN)
        script = script.replace("http://127.0.0.1:8000", client.url)
        done = run("bash", "-euo", "pipefail", "-c", script, cwd=tmp_path, env=os.environ | {"no_proxy": "*"})
        assert done.returncode == 0, done.stdout + done.stderr
        assert [client.report()["total"][key] for key in ("baskets", "voided")] == [1, 1]
        assert client.product("Lip balm")["recognised"]
        process.terminate()
        assert process.wait(60) == 0
        log = process.stderr.read()
        assert ("Traceback" in log, TOKEN in log) == (False, False)


def test_a_bad_start_is_one_line(grid, service, tmp_path, capsys):
    (tmp_path / "named").mkdir()
    (tmp_path / "named/shop.name").write_text("town\n")
    for options, cause in (
        (["--data", grid / "model/data"], "inside the model"),
        (["--data", service.data], "another run"),
        (["--port", service.base_url.port], "cannot listen"),
        (["--data", tmp_path / "named", "--shop", "station"], "belongs to the shop 'town'"),
        (["--prices", tmp_path / "none.csv"], "no such file"),
        (["--camera", "1=a.avi", "--camera", "1=b.avi"], "a lane twice"),
    ):
        assert cli("serve", grid / "model", "--port", 0, "--data", tmp_path / "new", *options) == 2
        assert cause in capsys.readouterr().err


class PointsOfSale:
    """Three lanes and a manager. Each notes what is acknowledged, and after a failure sends the same again."""

    def __init__(self):
        self.baskets, self.sales, self.products = {}, {}, {}
        self.next = dict.fromkeys(["1", "2", "3", "manager"], 0)

    def _sell(self, client, lane, number):
        key, packs = f"{lane}-{number}", [NAMES[number % len(NAMES)], COLA]
        options = {"params": {"lane": lane}, "headers": {"Idempotency-Key": key}}
        basket = ok(client.post("/v1/baskets", content=photo_of(*packs, seed=number), **options))
        assert self.baskets.setdefault(key, basket["id"]) == basket["id"]
        self.sales[basket["id"]] = client.sell(basket, Counter(packs))["sale"]

    def _add(self, client, _, number):
        name = f"Product {number}"
        answer = client.post("/v1/products", json={"name": name, "cutout": client.cut_out(CREAM)})
        # Its first answer may have been lost, after it was stored.
        self.products[name] = client.product(name)["id"] if answer.status_code == 409 else ok(answer)["id"]

    def work(self, client, who, turns=None):
        with suppress(httpx2.TransportError):
            for _ in range(turns) if turns else itertools.count():
                (self._add if who == "manager" else self._sell)(client, who, self.next[who])
                self.next[who] += 1


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_under_load_lose_and_double_nothing(grid, tmp_path, database, kills):
    callers, options = PointsOfSale(), ["--database", database] if database else []
    for delay in np.random.default_rng(0).uniform(0, 0.5, kills):
        with ThreadPoolExecutor(4) as pool, serving(grid, tmp_path, *options) as (process, client):
            before = len(callers.sales)
            jobs = [pool.submit(callers.work, client, who) for who in callers.next]
            eventually(lambda: len(callers.sales) > before + 3 or any(job.done() for job in jobs))  # noqa: B023
            threading.Event().wait(delay)
            process.kill()
            for job in jobs:
                job.result()

    with serving(grid, tmp_path, *options) as (_, client):
        for who in callers.next:
            callers.work(client, who, turns=1)
        stored = {}
        while page := ok(client.get("/v1/baskets", params={"limit": 200, "before": min(stored, default="g")}))[
            "baskets"
        ]:
            stored |= {basket["id"]: basket["sale"] for basket in page}
        assert stored == callers.sales
        assert len(stored) == len(callers.baskets) == sum(callers.next[lane] for lane in "123")
        assert [client.report()["total"][key] for key in ("baskets", "sold")] == [len(stored)] * 2
        products = ok(client.get("/v1/products?q=product&limit=500"))["products"]
        assert {product["name"]: product["id"] for product in products} == callers.products
        assert {len(client.product(name)["photos"]) for name in callers.products} == {1}
    print(f"{kills} kills: {len(stored)} baskets and sales, and {len(products)} products")
