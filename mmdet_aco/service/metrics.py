"""The Health page's figures, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .baskets import MONEY, MONEY_UNIT
from .health import ALARMS, USUAL_DAYS
from .shop import Shop

_COUNTERS = {"baskets": "Baskets read", "passed": "Baskets that passed review"}
# These fall when a sale or a void is taken back, which a counter must not.
_GAUGES = {
    "voided": "Baskets voided",
    "sold": "Baskets with a reported sale",
    "corrected": "Baskets whose sale differs from the receipt",
    "passed_sold": "Baskets that passed review and have a reported sale",
    "passed_wrong": "Baskets that passed review and whose sale differs from the receipt",
    "overcharged": "Money by which passed receipts were above their sales",
    "undercharged": "Money by which passed receipts were below their sales",
    "caught": "Money by which flagged receipts differed from their sales",
}


class _ShopCollector(Collector):
    def __init__(self, shop: Shop) -> None:
        self.shop = shop

    def collect(self) -> Iterator[Metric]:
        health = self.shop.health
        tallies = health.all_time()
        for measure, meaning in (_COUNTERS | _GAUGES).items():
            kind = CounterMetricFamily if measure in _COUNTERS else GaugeMetricFamily
            family = kind(f"aco_{measure}", meaning, labels=["lane"])
            for lane, tally in tallies.items():
                family.add_metric([lane], float(tally[measure] * (MONEY_UNIT if measure in MONEY else 1)))
            yield family

        alarms = GaugeMetricFamily("aco_alarm", "1 while the alarm is raised", labels=["lane", "kind"])
        raised = {(alarm.lane, alarm.kind) for alarm in health.alarms()}
        for lane in self.shop.lanes.names:
            for alarm in ALARMS:
                alarms.add_metric([lane, alarm], (lane, alarm) in raised)
        yield alarms

        meaning = f"Items corrected in the last {USUAL_DAYS} days, of the products with the most"
        corrected = GaugeMetricFamily("aco_corrected_items", meaning, labels=["product", "kind"])
        for row in health.most_corrected(self.shop.till.now.products, USUAL_DAYS):
            for error in ("missed", "extra"):
                corrected.add_metric([row["name"], error], row[error])
        yield corrected


class Metrics:
    def __init__(self, shop: Shop) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_ShopCollector(shop))
        ProcessCollector(registry=self.registry)
        self.receipt_seconds = Histogram("aco_receipt_seconds", "From a photo to its receipt", registry=self.registry)
