"""Clients of the scheduler's web server: one that reads every route, and an open dashboard page."""

import contextlib
import http.client
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.plan import BenchmarkError
from monoceros.sandbox import Scheduler
from monoceros.sandbox.processes import LOOPBACK

_PARTITION = "/ws/v1/partition/default"
_QUEUE = f"{_PARTITION}/queue/root.queue-0000000"
_APP = "job-0000000"
PAGE_ROUTES = ("/api/v1/overview", "/api/v1/history?minutes=15")
"""What the dashboard's overview asks for."""
PAGE_INTERVAL_S = 2
ROUTES = (
    "/ws/v1/clusters",
    "/ws/v1/partitions",
    "/ws/v1/config",
    "/ws/v1/history/apps",
    "/ws/v1/history/containers",
    "/ws/v1/events/batch",
    "/ws/v1/scheduler/healthcheck",
    "/ws/v1/scheduler/node-utilizations",
    "/ws/v1/metrics",
    f"{_PARTITION}/placementrules",
    f"{_PARTITION}/queues",
    f"{_PARTITION}/nodes",
    f"{_PARTITION}/node/node-0000000",
    f"{_PARTITION}/application/{_APP}",
    f"{_PARTITION}/applications/active",
    f"{_PARTITION}/applications/completed",
    f"{_PARTITION}/applications/rejected",
    f"{_PARTITION}/usage/users",
    f"{_PARTITION}/usage/user/nobody",
    f"{_PARTITION}/usage/groups",
    _QUEUE,
    f"{_QUEUE}/applications",
    f"{_QUEUE}/applications/active",
    f"{_QUEUE}/application/{_APP}",
    "/debug/fullstatedump",
    "/api/v1/status",
    "/api/v1/overview",
    "/api/v1/history",
    "/api/v1/queues",
    "/api/v1/queues/root.queue-0000000",
    "/api/v1/applications",
    f"/api/v1/applications/{_APP}",
    "/api/v1/nodes",
    "/api/v1/nodes/node-0000000",
    "/api/v1/nodemap",
    "/api/v1/configuration",
    "/api/v1/explain/pods/default/pod-0000000",
    f"/api/v1/explain/applications/{_APP}",
)
_PROBE_ROUTE = "/readyz"
_PROBE_INTERVAL_S = 0.005


def longest_pause(scheduler: Scheduler) -> tuple[float, str]:
    """The slowest answer to a trivial request while each route is read, and the route."""
    pauses = []
    for route in ROUTES:
        with _polling(scheduler, _PROBE_ROUTE, _PROBE_INTERVAL_S) as waits_s:
            _read(scheduler, route)
        pauses.append((max(waits_s), route))
    return max(pauses)


@contextlib.contextmanager
def open_page(scheduler: Scheduler) -> Iterator[None]:
    """Only its requests: a browser here would take a share of the scheduler's cores."""
    with contextlib.ExitStack() as stack:
        for route in PAGE_ROUTES:
            stack.enter_context(_polling(scheduler, route, PAGE_INTERVAL_S))
        yield


@contextlib.contextmanager
def _polling(scheduler: Scheduler, route: str, every_s: float) -> Iterator[list[float]]:
    waits_s: list[float] = []
    stop = threading.Event()

    def poll() -> None:
        while not waits_s or not stop.wait(every_s):
            waits_s.append(_read(scheduler, route))

    with ThreadPoolExecutor(1) as pool:
        poller = pool.submit(poll)
        try:
            yield waits_s
        finally:
            stop.set()
        poller.result()


def _read(scheduler: Scheduler, route: str) -> float:
    """How long it took. The body is dropped in pieces, so as not to hold up our other thread."""
    start_s = time.perf_counter()
    connection = http.client.HTTPConnection(LOOPBACK, scheduler.port, timeout=300)
    with contextlib.closing(connection):
        connection.request("GET", route)
        response = connection.getresponse()
        while response.read(2**18):
            pass
    if response.status != 200:
        raise BenchmarkError(f"GET {route} answered {response.status}")
    return time.perf_counter() - start_s
