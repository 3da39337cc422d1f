"""Scoring a till: its receipts against what was really sold."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..evaluation.bounds import upper_bound
from ..io.errors import InputError, listing, printable
from ..io.files import PathLike
from ..io.labels import is_labels, read_labels
from ..io.prices import read_prices
from ..io.receipts import PrintedReceipt, read_receipts
from ..io.sale_ties import ties_by_name, ties_by_time
from ..io.sales import Sale, SalesLog, read_sales
from ..io.tables import cell_key
from ..io.times import time_in_name
from ..structures import Product

_LISTED = 10


def _labels_as_sales(path: PathLike, billed: Sequence[Product]) -> SalesLog:
    labelled = read_labels(path).to_score()
    spelling = {cell_key(one.name): one.name for one in billed} | {one.name: one.name for one in billed}
    names = [spelling.get(one.name) or spelling.get(cell_key(one.name), one.name) for one in labelled.products]
    sales = [
        Sale(0, photo.name, "", "", dict(Counter(names[label] for label in labelled.boxes.label[rows])))
        for photo, rows in zip(labelled.photos, labelled.rows, strict=True)
    ]
    products = {one.name: one for one in [*labelled.products, *billed]}
    return SalesLog(Path(path), sales, list(products.values()), names_photos=True)


def _ties(log: SalesLog, receipts: Sequence[PrintedReceipt]) -> dict[int, int]:
    """By sale, its receipt."""
    if log.names_photos:
        return ties_by_name([sale.photo for sale in log.sales], [receipt.image for receipt in receipts])
    # Each video or camera has its own clock, which starts again with its first basket. Photos share one.
    clocks: dict[tuple[str, int], dict[int, float]] = defaultdict(dict)
    starts: Counter[str] = Counter()
    for index, receipt in enumerate(receipts):
        source, _, basket = receipt.image.rpartition("#")
        if receipt.time is not None:
            starts[source] += basket == "1"
            clocks[source, starts[source]][index] = receipt.time
        elif (time := time_in_name(receipt.image)) is not None:
            clocks["", 0][index] = time
    sale_times = log.times()
    ties: dict[int, int] = {}
    for times in clocks.values():
        indices = list(times)
        fullness = [1 + sum(receipts[index].counts.values()) for index in indices]
        found = ties_by_time(log, sale_times, list(times.values()), fullness)
        ties |= {sale: indices[place] for sale, place in found.items()}
    return ties


def _money(errors: Sequence[tuple[Counter[str], Counter[str]]], prices: Mapping[str, Decimal]) -> dict[str, Any]:
    """From each basket's extra and missed items. Within a basket, one can make up for the other."""
    gaps = [
        sum(prices[name] for name in extra.elements()) - sum(prices[name] for name in missed.elements())
        for extra, missed in errors
        if prices.keys() >= {*extra, *missed}
    ]
    over, under = (sum((max(0, sign * gap) for gap in gaps), Decimal(0)) for sign in (1, -1))
    totals = {"overcharged": f"{over:f}", "undercharged": f"{under:f}"}
    return (totals if prices else dict.fromkeys(totals)) | {"unpriced": len(errors) - len(gaps)}


def _confused(errors: Sequence[tuple[Counter[str], Counter[str]]]) -> list[dict[str, Any]]:
    """What was billed for what. Where a basket has several mistakes, the pairs that are common elsewhere go first."""
    together = Counter((sold, billed) for extra, missed in errors for sold in missed for billed in extra)
    pairs: Counter[tuple[str | None, str | None]] = Counter()
    for extra, missed in ((extra.copy(), missed.copy()) for extra, missed in errors):
        for sold, billed in sorted(((sold, billed) for sold in missed for billed in extra), key=lambda p: -together[p]):
            times = min(missed[sold], extra[billed])
            pairs[sold, billed] += times
            missed[sold] -= times
            extra[billed] -= times
        pairs.update(zip_longest(missed.elements(), extra.elements()))
    return [{"sold": sold, "billed": billed, "times": times} for (sold, billed), times in (+pairs).most_common(_LISTED)]


def score_receipts(receipts: PathLike, truth: PathLike, prices: PathLike | None = None) -> dict[str, Any]:
    """Score ``checkout --json`` against a sales log or labels. Money is that of the baskets that passed."""
    printed = read_receipts(receipts)
    log = (_labels_as_sales if is_labels(truth) else read_sales)(truth, printed.products)
    billed, sold = {one.name for one in printed.products}, {name for sale in log.sales for name in sale.counts}
    if len(billed) > 1 and not billed & sold:
        raise InputError(f"{truth}: has none of the receipts' names or SKUs, such as {listing(sorted(billed), 2)}")
    if not (ties := _ties(log, printed.receipts)):
        how = "names none of the receipts' photos" if log.names_photos else "its times fit none of the receipts'"
        raise InputError(f"{truth}: {how}")
    pairs = [(printed.receipts[index], log.sales[sale]) for sale, index in ties.items() if not log.sales[sale].fault]
    errors, passed_errors, passed_wrong = [], [], []
    for receipt, sale in pairs:
        if receipt.counts != sale.counts:
            errors.append(
                (Counter(receipt.counts) - Counter(sale.counts), Counter(sale.counts) - Counter(receipt.counts))
            )
            if not receipt.needs_review:
                passed_errors.append(errors[-1])
                passed_wrong.append(receipt.image)
    passed = sum(not receipt.needs_review for receipt, _ in pairs)
    return {
        "baskets": len(pairs),
        "right": len(pairs) - len(errors),
        "passed": passed,
        "passed_wrong": len(passed_wrong),
        "error_bound": upper_bound(len(passed_wrong), passed),
        **_money(passed_errors, (read_prices(prices, log.products) if prices else {}) | printed.prices),
        "confused": _confused(errors),
        "passed_wrong_images": passed_wrong,
        "set_aside": len(ties) - len(pairs),
        "receipts_without_sale": len(printed.receipts) - len(ties),
        "sales_without_receipt": len(log.sales) - len(ties),
    }


def receipt_table(scores: Mapping[str, Any]) -> str:
    """``score_receipts`` for a person."""

    def share(part: str, whole: str) -> str:
        return f"{scores[part]} of {scores[whole]} ({scores[part] / max(1, scores[whole]):.1%})"

    rows = {
        "Baskets right": share("right", "baskets"),
        "Passed without review": share("passed", "baskets"),
        "Wrong among those": f"{share('passed_wrong', 'passed')}; at most {scores['error_bound']:.1%}, 95% sure",
        "Those baskets": listing(scores["passed_wrong_images"], _LISTED),
        "Overcharged in them": scores["overcharged"],
        "Undercharged in them": scores["undercharged"],
        "Those that lack a price": scores["unpriced"],
        "Voided or weighed, not scored": scores["set_aside"],
        "Receipts with no sale": scores["receipts_without_sale"],
        "Sales with no receipt": scores["sales_without_receipt"],
    }
    lines = [f"{heading:<31}{value}" for heading, value in rows.items() if value]
    if scores["confused"]:
        lines.append("Most often confused, in all baskets:")
    for pair in scores["confused"]:
        lines.append(f"{pair['times']:>6} x {pair['sold'] or 'nothing'}, billed as {pair['billed'] or 'nothing'}")
    return "\n".join(map(printable, lines))
