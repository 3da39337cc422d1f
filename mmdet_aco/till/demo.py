"""`demo`: the whole pipeline on a generated shop, with nothing downloaded."""

import json
from pathlib import Path

from ..io.files import PathLike, atomic, job_folder, read_json
from ..io.photos import list_photos, read_photo, write_photo
from ..synthesis.toy_shop import ToyShop
from .checkout import Till
from .fit.result import FitResult
from .fit.run import fit
from .receipt import Receipt, draw_receipt

MINUTES = 4.2


def demo(out: PathLike, seed: int = 0, minutes: float = MINUTES) -> tuple[FitResult, list[Receipt]]:
    """Write ``shop/``, ``run/`` and ``receipts/`` under ``out``. A finished demo is shown again, not redone."""
    with job_folder(out, "demo", json.dumps([seed, minutes])) as folder:
        shop, run = folder / "shop", folder / "run"
        if not shop.exists():
            with atomic(shop) as scratch:
                ToyShop(seed).write(scratch)
        if (run / "model").exists():
            result = FitResult(**read_json(run / "summary.json") | {"model": run / "model"})
        else:
            data = (shop / "exemplars", shop / "unlabelled", run, shop / "backgrounds")
            result = fit(
                *data, val=shop / "val.json", minutes=minutes, seed=seed, segmenter=None, backbone=None, encoder=None
            )
        till, receipts = Till(result.model, shop / "prices.csv"), []
        for path in list_photos(shop / "val")[:4]:
            receipts.append(till(path))
            write_photo(Path(folder, "receipts", path.name), draw_receipt(read_photo(path), receipts[-1]))
    return result, receipts
