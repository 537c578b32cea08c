"""Measurements, the targets they are held to, and their JSON."""

import statistics
from pathlib import Path

import msgspec
from msgspec import Struct

MONOCEROS = "Monoceros"


class Figure(Struct):
    """One quantity: for each contender, a sample from each repeat."""

    unit: str
    samples: dict[str, list[float]] = {}


class Target(Struct):
    name: str
    samples: list[float]
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        median = statistics.median(self.samples)
        return (self.at_least is None or median >= self.at_least) and (
            self.at_most is None or median <= self.at_most
        )


class Row(Struct):
    """One piece of work. Its first figure is the one charted."""

    title: str
    figures: dict[str, Figure] = {}
    targets: list[Target] = []
    notes: list[str] = []

    def add(self, figure: str, unit: str, contender: str, sample: float) -> None:
        samples = self.figures.setdefault(figure, Figure(unit)).samples
        samples.setdefault(contender, []).append(sample)

    def samples(self, figure: str, contender: str = MONOCEROS) -> list[float]:
        return self.figures[figure].samples[contender]

    def ratios(self, figure: str, contender: str, over: str) -> list[float]:
        """Repeat by repeat, so that a slow spell of the machine falls on both sides."""
        pairs = zip(self.samples(figure, contender), self.samples(figure, over), strict=True)
        return [above / below for above, below in pairs]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class Report(Struct):
    machine: str
    rows: dict[str, Row] = {}
    failures: dict[str, str] = {}
    version: int = 1

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self)))

    @staticmethod
    def load(path: Path) -> "Report":
        return msgspec.json.decode(path.read_bytes(), type=Report)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def summary(samples: list[float]) -> str:
    """The median, then the least and the greatest."""
    median = number(statistics.median(samples))
    if min(samples) == max(samples):
        return median
    return f"{median} ({number(min(samples))} to {number(max(samples))})"
