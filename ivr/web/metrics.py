"""This node's figures, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ivr.access.events import ResultEvent
from ivr.node.node import Node
from ivr.outcomes import Kind, Reason, Result
from ivr.store.database import DatabaseError
from ivr.store.queries.watch.alerts import AlertKind


class _AmiCollector(Collector):
    """Only while the settings have [ami], which a reload may change."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[Metric]:
        if announcer := self._node.announcer:
            yield GaugeMetricFamily("voicelatch_ami_up", "1 while the PBX answers over AMI.", announcer.problem is None)


class _AlertCollector(Collector):
    """Of the whole site, so every node gives the same."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[Metric]:
        alerts = self._node.service.alerts
        try:
            counts, under_attack = alerts.open_by_kind(), alerts.under_attack()
        except DatabaseError:
            return  # The node's own figures matter most just then.
        yield GaugeMetricFamily("voicelatch_under_attack", "1 while the site is under attack.", under_attack)
        family = GaugeMetricFamily("voicelatch_open_alerts", "Alerts that nobody has dismissed.", labels=["kind"])
        for kind in AlertKind:
            family.add_metric([kind], counts[kind])
        yield family


class Metrics:
    def __init__(self, node: Node) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._results = Counter(
            "voicelatch_results",
            "Calls that have ended.",
            ("kind", "via", "access_point", "result", "reason"),
            registry=registry,
        )
        self._seconds = Histogram(
            "voicelatch_access_seconds",
            "From pick-up to acceptance.",
            buckets=(3, 4, 5, 6, 8, 10, 15, 20, 30, 60),
            registry=registry,
        )
        self._answers = Histogram(
            "voicelatch_access_answers", "Answers until acceptance.", buckets=(1, 2, 3, 4, 6, 8), registry=registry
        )
        Gauge("voicelatch_calls", "Calls in progress.", registry=registry).set_function(lambda: len(node.calls))
        registry.register(_AmiCollector(node))
        registry.register(_AlertCollector(node))

    def count(self, event: ResultEvent) -> None:
        outcome = event.outcome
        # An unknown name comes from outside, and could make labels without end.
        point = "" if outcome.reason is Reason.UNKNOWN_ACCESS_POINT else event.access_point
        self._results.labels(event.kind, event.origin.via, point, outcome.result, outcome.reason).inc()
        if event.kind is Kind.VERIFICATION and event.logged_result is Result.ACCEPTED:
            self._seconds.observe(event.seconds)
            self._answers.observe(event.answers)
