"""The standard `process_` series. Those that need Linux's /proc are left out elsewhere."""

import math
import os
import resource
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from monoceros.web.metrics.exposition import Family, counter, gauge

_SELF = Path("/proc/self")


def process_families(started_ms: int) -> Iterator[Family]:
    yield counter("process_cpu_seconds_total", "User and system CPU time.", time.process_time())
    yield gauge("process_start_time_seconds", "Unix time of the start.", started_ms / 1000)
    yield gauge("process_max_fds", "The limit of open files.", _limit(resource.RLIMIT_NOFILE))
    yield gauge(
        "process_virtual_memory_max_bytes",
        "The limit of address space.",
        _limit(resource.RLIMIT_AS),
    )
    with suppress(OSError):
        yield gauge("process_open_fds", "Open files.", len(os.listdir(_SELF / "fd")))
        pages = (_SELF / "statm").read_text().split()
        virtual, resident = (int(count) * resource.getpagesize() for count in pages[:2])
        yield gauge("process_virtual_memory_bytes", "Address space in use.", virtual)
        yield gauge("process_resident_memory_bytes", "Resident memory.", resident)
        yield from _network()


def _network() -> Iterator[Family]:
    interfaces = (_SELF / "net/dev").read_text().splitlines()[2:]
    rows = [line.rpartition(":")[2].split() for line in interfaces]
    for direction, column in (("receive", 0), ("transmit", 8)):
        yield counter(
            f"process_network_{direction}_bytes_total",
            "Traffic of the network namespace.",
            sum(int(row[column]) for row in rows),
        )


def _limit(kind: int) -> float:
    soft, _ = resource.getrlimit(kind)
    return math.inf if soft == resource.RLIM_INFINITY else soft
