"""What a running process has cost."""

import re
import time
from pathlib import Path

import psutil

MIB = 2**20


def cpu_s(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def cpu_percent(pid: int, over_s: float) -> float:
    """Its share of one core during the next while."""
    before_s = cpu_s(pid)
    time.sleep(over_s)
    return 100 * (cpu_s(pid) - before_s) / over_s


def memory_mib(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / MIB


def peak_memory_mib(pid: int) -> float:
    """Where the system keeps no peak, as on macOS, the present figure."""
    status = Path(f"/proc/{pid}/status")
    peak = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(peak[1]) / 1024 if peak else memory_mib(pid)
