"""Counts and latencies for Prometheus, under the names that TensorFlow Serving gives them."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import Metric, UnknownMetricFamily
from prometheus_client.registry import Collector

from csm.errors import Code

_PREFIX = ":tensorflow:serving:"
_MICROSECOND_BUCKETS = [10 * 1.8**n for n in range(33)]


class Metrics(Collector):
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._requests = self._histogram("request_latency", "answering a request", "entrypoint")
        self._calls = self._histogram("runtime_latency", "waiting for the model", "runtime")
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def count_request(self, model: str, api: str, entry: str, code: Code, seconds: float) -> None:
        """`model` must be a configured name or empty, or clients could add series without end."""
        self._counts[model, code.name] += 1
        if code is Code.OK:
            self._requests.labels(model, api, entry).observe(seconds * 1e6)

    def count_call(self, model: str, api: str, seconds: float) -> None:
        self._calls.labels(model, api, "csm").observe(seconds * 1e6)

    def page(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        # As a counter, it would get "_total" added to the name that dashboards know.
        family = UnknownMetricFamily(
            f"{_PREFIX}request_count", "Requests so far", labels=["model_name", "status"]
        )
        for labels, count in self._counts.items():
            family.add_metric(labels, count)
        yield family

    def _histogram(self, name: str, activity: str, label: str) -> Histogram:
        return Histogram(
            _PREFIX + name,
            f"Microseconds spent {activity}",
            ["model_name", "API", label],
            registry=self._registry,
            buckets=_MICROSECOND_BUCKETS,
        )
