"""Figures as people read them, for the terminal and the report alike."""

from monoceros.sim.results import Shift
from monoceros.sim.scenario import counted

_UNITS_S = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


def duration(seconds: float) -> str:
    """Its two largest units, such as `2h 5m`."""
    if seconds < 59.5:
        return f"{round(seconds, 3):.3g}s"
    left = round(seconds)
    parts: list[str] = []
    for unit, size_s in _UNITS_S:
        count, left = divmod(left, size_s)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip()


def change(seconds: float) -> str:
    return ("+" if seconds > 0 else "-" if seconds < 0 else "") + duration(abs(seconds))


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 or not share else f"{share:.1%}"


def describe(shift: Shift) -> str:
    parts = []
    if shift.finished_change:
        more = "more" if shift.finished_change > 0 else "fewer"
        parts.append(f"{abs(shift.finished_change):,} {more} finished")
    if shift.pods_sooner:
        parts.append(f"{counted(shift.pods_sooner, 'pod')} sooner")
    if shift.pods_later:
        parts.append(f"{counted(shift.pods_later, 'pod')} later")
    return ", ".join(parts)
