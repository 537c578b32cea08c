"""Where the lines of a YAML string stand in the file that holds it."""

import re
from bisect import bisect_right
from itertools import accumulate

from monoceros.config.yamltree import Scalar

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_ESCAPE = re.compile(r"\\(?:([nrt \t_NLP]|$)|x..|u....|U........|.)")


class LineMap:
    """From a line of an embedded text to the line of the file on which it is written.

    Quoting and folding move line breaks about, but keep the visible characters in order.
    """

    def __init__(self, scalar: Scalar, file_text: str) -> None:
        self._scalar = scalar
        self._inner = [0, *accumulate(map(_visible, _LINE_BREAK.split(scalar.text)))]
        self._first = scalar.line + (scalar.style in ("|", ">"))
        written = _LINE_BREAK.split(file_text)[self._first - 1 :]
        if written and self._first == scalar.line:
            written[0] = written[0][scalar.column + len(scalar.style) :]
        self._outer = [*accumulate(_visible(self._unescaped(line)) for line in written)]

    def __call__(self, line: int) -> int:
        if self._scalar.style == "|":
            return self._scalar.line + line
        before = min(self._inner[min(line, len(self._inner)) - 1], self._inner[-1] - 1)
        return self._first + bisect_right(self._outer, before)

    def _unescaped(self, line: str) -> str:
        if self._scalar.style == '"':
            return _ESCAPE.sub(lambda escape: "x" if escape[1] is None else "", line)
        return line.replace("''", "'") if self._scalar.style == "'" else line


def _visible(line: str) -> int:
    return len("".join(line.split()))
