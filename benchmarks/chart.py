"""The rates of a report as an SVG bar chart that reads on light and dark pages."""

import statistics
from html import escape

from benchmarks.results import MONOCEROS, Figure, Report, number

RATE_UNIT = "pods/s"

_WIDTH = 820
_BARS_LEFT = 230
_BARS_WIDTH = 500
_LINE = 24
_STYLE = """
svg { font: 13px system-ui, sans-serif; --page: #fff; --ink: #1f2328; --other: #afb8c1; }
@media (prefers-color-scheme: dark) { svg { --page: #0d1117; --ink: #e6edf3; --other: #565f69; } }
text { fill: var(--ink); } .title { font-weight: 600; } .page { fill: var(--page); }
.ours { fill: #7c5cff; } .other { fill: var(--other); } path { stroke: var(--ink); }
"""


def draw(report: Report) -> str:
    shapes = [
        _text(16, _LINE, "Pods placed each second. Bars are medians; lines span the repeats.")
    ]
    top = _LINE
    for row in report.rows.values():
        figure = next(iter(row.figures.values()))
        if figure.unit == RATE_UNIT:
            top += _LINE * 3 // 2
            shapes += [_text(16, top, row.title, 'class="title"'), *_bars(figure, top)]
            top += _LINE * len(figure.samples)
    shapes.append(_text(16, top + _LINE * 3 // 2, report.machine))
    height = top + _LINE * 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" '
            f'viewBox="0 0 {_WIDTH} {height}">',
            "<title>Pods placed each second, by scheduler</title>",
            f"<style>{_STYLE}</style>",
            f'<rect class="page" width="{_WIDTH}" height="{height}" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bars(figure: Figure, top: int) -> list[str]:
    scale = _BARS_WIDTH / (max(map(max, figure.samples.values())) or 1)
    shapes = []
    fastest_first = sorted(figure.samples.items(), key=lambda pair: -statistics.median(pair[1]))
    for position, (contender, samples) in enumerate(fastest_first, start=1):
        baseline = top + position * _LINE
        median = statistics.median(samples)
        least, greatest = (_BARS_LEFT + scale * end for end in (min(samples), max(samples)))
        style = "ours" if contender.startswith(MONOCEROS) else "other"
        shapes += [
            _text(_BARS_LEFT - 10, baseline, contender, 'text-anchor="end"'),
            f'<rect class="{style}" x="{_BARS_LEFT}" y="{baseline - 13}" '
            f'width="{scale * median:.1f}" height="17" rx="2"/>',
            f'<path d="M{least:.1f} {baseline - 4.5}H{greatest:.1f}"/>',
            _text(greatest + 8, baseline, number(median)),
        ]
    return shapes


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'
