"""`serve` on loopback: what sales teach it, how fast it answers, and how it bears load. Every test has a fixed size.

python benchmarks/service.py learning MODEL SHOP      # such as runs/tray/model tray
python benchmarks/service.py overhead|lanes|memory|pages MODEL PHOTOS [COUNT]
"""

import csv
import http.client
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA
from safetensors.numpy import load, save

from mmdet_aco import enroll
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos
from mmdet_aco.ops.boxes import overlaps
from mmdet_aco.service.photos import Upload
from mmdet_aco.service.serve import http_server, listen, open_service
from mmdet_aco.synthesis.cutout import cut_out
from mmdet_aco.synthesis.cutout_folder import write_cutouts
from mmdet_aco.till.reader import Reader

TOKEN = os.environ["MMDET_ACO_TOKEN"] = os.urandom(16).hex()
LIMIT_SECONDS = 3600


class Service:
    """A client of the process ``pid``. Each thread has its own connection."""

    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid, self._local, self._deadline = port, pid, threading.local(), time.time() + LIMIT_SECONDS

    def __call__(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        assert time.time() < self._deadline, "out of time"
        if time.time() - getattr(self._local, "used", 0) > 4:  # uvicorn closes an idle one after 5 s.
            self._local.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        if isinstance(body, dict):
            body, headers = json.dumps(body).encode(), headers | {"Content-Type": "application/json"}
        self._local.connection.request(method, path, body, headers | {"Authorization": f"Bearer {TOKEN}"})
        answer = self._local.connection.getresponse()
        data, self._local.used = answer.read(), time.time()
        assert answer.status < 300, data
        return json.loads(data) if answer.headers["content-type"] == "application/json" else data

    def bill(self, photo: bytes, lane: int = 1) -> Any:
        return self("POST", f"/v1/baskets?lane={lane}", photo, **{"Idempotency-Key": os.urandom(8).hex()})

    def sell(self, basket: Any, counts: dict[str, int] | None = None) -> Any:
        return self("PUT", f"/v1/baskets/{basket['id']}/sale", {"counts": counts or basket["counts"]})["sale"]

    def _stat(self, field: int) -> int:
        return int(Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[field - 3])

    def timed(self, work: Callable[..., Any], *arguments: Any) -> tuple[Any, tuple[float, float]]:
        """Its result, with the seconds that it took by the clock, and of the service's CPU time."""

        def now() -> np.ndarray:
            return np.array([time.perf_counter(), (self._stat(14) + self._stat(15)) / os.sysconf("SC_CLK_TCK")])

        before = now()
        return work(*arguments), tuple(now() - before)

    @property
    def megabytes(self) -> float:
        return self._stat(24) * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def serving(model: Path, data: Path) -> Iterator[Service]:
    command = [sys.executable, "-m", "mmdet_aco", "serve", model, "--data", data, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(found[1] for line in process.stderr if (found := re.match(r"Serving on .*:(\d+)", line)))
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            yield Service(int(port), process.pid)
        finally:
            process.terminate()


def show(what: str, seconds: Any) -> None:
    """``seconds`` has a time by the clock for each run, or that and its CPU time."""
    columns = np.array(seconds).reshape(len(seconds), -1).T * 1e3
    parts = [
        f"{kind} median {np.median(times):.1f} ms, 99% {np.quantile(times, 0.99):.1f}, most {times.max():.1f}"
        for kind, times in zip(("clock", "CPU"), columns, strict=False)
    ]
    print(f"{what}, {len(seconds)} times: {'; '.join(parts)}; load {os.getloadavg()[0]:.1f}", flush=True)


def _photos(folder: str) -> list[bytes]:
    return [path.read_bytes() for path in list_photos(folder)[:200]]


def _with_one_photo_each(model: Path, shop: Path, scratch: Path) -> Path:
    catalogue = read_catalogue(shop / "exemplars.json")
    first = {view.label: view for view in reversed(catalogue.exemplars)}
    cut = cut_out(replace(catalogue, exemplars=list(first.values())), scratch / "cut")
    write_cutouts(cut.catalogue, scratch / "one.json")
    enroll(model, scratch / "model", scratch / "one.json", replace=True)
    return scratch / "model"


def _score(service: Service, shop: Path) -> str:
    """A name is wrong if its box has an IoU of 0.5 with a labelled item of another product. No sale is reported."""
    labelled, tally = read_coco(shop / "val.json"), Counter[str]()
    for index, rows in enumerate(labelled.rows):
        basket = service.bill(labelled.path(index).read_bytes())
        names = [labelled.products[label].name for label in labelled.boxes.label[rows]]
        for item in basket["items"]:
            ious = overlaps(np.array([item["box"]], float), labelled.boxes.xyxy[rows])[0]
            if ious.max() >= 0.5:
                tally.update({"found": 1, "wrong names": item["name"] != names[ious.argmax()]})
        right, passed = basket["counts"] == Counter(names), not basket["needs_review"]
        tally.update({"baskets": 1, "right": right, "passed": passed, "passed wrong": passed and not right})
    return ", ".join(f"{key} {int(count)}" for key, count in tally.items())


def learning(scratch: Path, model: Path, name: str) -> None:
    """Rebuild the gallery from one photo a product, and report each sale of the shop's log."""
    shop, sales = DATA / name, defaultdict(Counter)
    with (shop / "sales.csv").open() as log:
        for row in csv.DictReader(log):
            sales[row["photo"]][row["product"]] += int(row["quantity"])
    with serving(_with_one_photo_each(model, shop, scratch), scratch / "data") as service:
        print("Before:", _score(service, shop), flush=True)
        times, learnt = [], 0
        for photo, counts in sales.items():
            sale, took = service.timed(service.sell, service.bill((shop / "unlabelled" / photo).read_bytes()), counts)
            times, learnt = [*times, took], learnt + sale["learnt"]
        show(f"Learning {learnt} of {sum(map(Counter.total, sales.values()))} items from a sale", times)
        print("After:", _score(service, shop), flush=True)

        cutting, adding = [], []
        for path in list_photos(DATA / "cartons/exemplars")[:4]:
            cutout, took = service.timed(service, "POST", "/v1/cutouts", path.read_bytes())
            cutting.append(took)
            product = {"name": path.parent.name, "cutout": cutout["id"]}
            adding.append(service.timed(service, "POST", "/v1/products", product)[1])
        show("The first cut-out", cutting[:1])
        show("A later cut-out", cutting[1:])
        show("Saving a product", adding)


def overhead(scratch: Path, model: Path, photos: str, count: str = "200") -> None:
    """A request's time at its client, less what `checkout` would spend too: decoding and reading the photo."""
    spent = []

    def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start, result = time.perf_counter(), method(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    Reader.read, Upload.for_model = clocked(Reader.read), clocked(Upload.for_model)
    with listen("127.0.0.1", 0) as listener, open_service(model, data=scratch) as app, ThreadPoolExecutor() as pool:
        server, service, added = http_server(app), Service(listener.getsockname()[1], os.getpid()), []
        pool.submit(server.run, [listener])
        try:
            for _, photo in zip(range(5 + int(count)), cycle(_photos(photos))):
                start = time.perf_counter()
                service.bill(photo)
                added.append(time.perf_counter() - start - sum(spent))
                spent.clear()
        finally:
            server.should_exit = True
    show("Added to a receipt", added[5:])


def lanes(scratch: Path, model: Path, photos: str, count: str = "60") -> None:
    """Eight lanes, each with ``count`` baskets 5 s apart on average, and each basket's sale 2 s after its receipt."""
    pictures, rng, times = _photos(photos), np.random.default_rng(0), []
    # A late answer does not delay the next customer, and each time counts from when its request was due.
    due = rng.uniform(0, 5, (8, 1)) + 5 * np.arange(int(count)) + rng.uniform(0, 1, (8, int(count)))

    def customer(lane: int, at: float, photo: bytes) -> None:
        basket = service.bill(photo, lane)
        times.append(time.perf_counter() - at)
        time.sleep(2)
        service.sell(basket)

    def customers() -> None:
        start, jobs = time.perf_counter(), []
        with ThreadPoolExecutor(32) as pool:
            for place, photo in zip(due.argsort(None), cycle(pictures)):
                time.sleep(max(0, (at := start + due.flat[place]) - time.perf_counter()))
                jobs.append(pool.submit(customer, place // int(count) + 1, at, photo))
        for job in jobs:
            job.result()

    with serving(model, scratch) as service:
        service.sell(service.bill(pictures[0]))
        _, (clock, cpu) = service.timed(customers)
    show(f"A receipt with eight lanes, which took {cpu / clock:.2f} of a core", times)


def memory(scratch: Path, model: Path, photos: str, count: str = "20000") -> None:
    """One basket in 20 is sold, 9 are voided, and the rest stay open, as if nothing reported them."""
    with serving(model, scratch) as service:
        for number, photo in zip(range(1, int(count) + 1), cycle(_photos(photos))):
            basket = service.bill(photo, number % 8)
            if number % 20 == 0:
                service.sell(basket)
            elif number % 2 == 0:
                service("PUT", f"/v1/baskets/{basket['id']}/void")
            if number % (int(count) // 10) == 0:
                print(f"{number} baskets: {service.megabytes:.0f} MiB", flush=True)


def _fill(file: Path, baskets: int, products: int) -> None:
    """Copy the one basket over a year and eight lanes, and the one added product, each time with another look."""
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(file)) as database, database:
        ((model, arrays),) = database.execute("select model, arrays from photo_views")
        ((first,),), view = database.execute("select max(id) + 1 from products"), load(arrays)
        for id_ in range(first, products + 1):
            database.execute(
                "insert into products (id, name, former_names, retired) values (?, ?, '[]', 0)", (id_, f"Tin {id_}")
            )
            database.execute("insert into product_photos select ?, ?, ?, png from product_photos limit 1", (id_,) * 3)
            look = view | {"features": rng.permutation(view["features"], axis=1)}
            database.execute("insert into photo_views values (?, ?, ?)", (model, id_, save(look)))
        database.executescript(f"""
            create temp table one as select * from baskets;
            with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < {baskets - 1})
            insert into baskets (id, shop, lane, created, day, idempotency_key, needs_review, voided, receipt, sale)
            select printf('%032x', n), shop, 1 + n % 8, created, date(day, (n * 365 / {baskets} - 364) || ' days'),
                   n, needs_review, 0, receipt, sale from numbers, one;
            create temp table counted as select shop, day, lane, count(*) as n from baskets group by 1, 2, 3;
            replace into tallies select counted.shop, counted.day, counted.lane, measure, n * amount
            from counted, (select measure, amount from tallies);
            with recursive numbers (k) as (select 1 union all select k + 1 from numbers where k < 30)
            replace into corrections select shop, day, lane, 1 + abs(random()) % {products}, 1, 0 from counted, numbers;
        """)


def pages(scratch: Path, model: Path, photos: str, count: str = "1000000") -> None:
    """With 2,000 products and ``count`` baskets: from opening each page in Chromium until its content shows."""
    from playwright.sync_api import sync_playwright

    photo, packshots = _photos(photos)[0], _photos(DATA / "cartons/exemplars")

    def add(name: str, packshot: bytes) -> None:
        service("POST", "/v1/products", {"name": name, "cutout": service("POST", "/v1/cutouts", packshot)["id"]})

    with serving(model, scratch) as service:
        service.sell(service.bill(photo))
        add("First", packshots[0])
    _fill(scratch / "till.db", int(count), 2000)
    with serving(model, scratch) as service, sync_playwright() as driver:
        print(service("GET", "/v1/products")["total"], "products, and", end=" ")
        print(service("GET", "/v1/report?days=366")["total"]["baskets"], "baskets")
        for path in ("/v1/products?q=tin+19", "/v1/baskets?lane=3", "/v1/report", "/v1/report?days=365", "/metrics"):
            show(path, [service.timed(service, "GET", path)[1] for _ in range(5)])
        show("A receipt", [service.timed(service.bill, photo)[1] for _ in range(5)])
        show("Adding a product", [service.timed(add, "Last", packshots[1])[1]])
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(extra_http_headers={"Authorization": f"Bearer {TOKEN}"})

        def visit(path: str, content: str) -> None:
            page.goto(f"http://127.0.0.1:{service.port}{path}")
            page.wait_for_selector(content)

        for path, content in (("/", "#recent button"), ("/products", ".product img"), ("/status", "#by-day td")):
            show(f"The page {path}", [service.timed(visit, path, content)[1] for _ in range(5)])


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in (learning, overhead, lanes, memory, pages)}
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[sys.argv[1]](Path(folder), Path(sys.argv[2]), *sys.argv[3:])
